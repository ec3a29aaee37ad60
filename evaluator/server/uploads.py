"""The routes that take data in: events and transcripts, and OpenTelemetry's traces."""

import gzip
import io
import zlib

from ..ingest import otlp
from ..ingest.records import read_body
from ..store.intake import ingest
from ..trace.events import Problem
from ..web.messages import HttpError, Response, json_response, too_large
from ..web.wsgi import WsgiRequest
from ..wire import parse_json
from .context import Context

MAX_BODY_BYTES = otlp.MAX_BODY_BYTES
MAX_BODY_LINES = 500_000
_PROBLEMS_NAMED = 10
_PROTOBUF, _JSON = "application/x-protobuf", "application/json"


class _Skipped:
    """Counts what was left out of a body, and keeps the first few causes."""

    def __init__(self) -> None:
        self.count = 0
        self.causes: list[str] = []

    def __call__(self, problem: Problem) -> None:
        self.count += 1
        if self.count <= _PROBLEMS_NAMED:
            self.causes.append(str(problem).removeprefix(": "))


def add_events(context: Context) -> Response:
    context.query.allow()
    body, skipped = _body(context.request), _Skipped()
    if body.count(b"\n") > MAX_BODY_LINES:
        raise HttpError(413, f"the body is over the limit of {MAX_BODY_LINES:,} lines")
    accepted = ingest(context.db, context.org, read_body(body, skipped), skipped).read
    counts = {"accepted": accepted, "skipped": skipped.count}
    return json_response({**counts, "errors": skipped.causes} if skipped.count else counts)


def add_traces(context: Context) -> Response:
    """OTLP over HTTP. The reply has the request's encoding, also when it is a refusal."""
    encoding = context.request.header("content-type").partition(";")[0].strip().lower()
    if encoding not in (_PROTOBUF, _JSON):
        raise HttpError(415, f"Content-Type must be {_PROTOBUF} or {_JSON}")
    is_protobuf, headers, skipped = encoding == _PROTOBUF, [("Content-Type", encoding)], _Skipped()
    try:
        body = _body(context.request)
        if is_protobuf:
            spans = list(otlp.read_protobuf(body, "", skipped))
        elif isinstance(document := parse_json(body), dict):
            spans = list(otlp.read_document(document, "", skipped))
        else:
            raise ValueError("body: expected an object")
    except (HttpError, ValueError) as error:
        status = error.status if isinstance(error, HttpError) else 400
        return Response(status, otlp.status_reply(str(error), is_protobuf), headers)
    ingest(context.db, context.org, spans, skipped)
    reply = otlp.export_reply(skipped.count, "; ".join(skipped.causes), is_protobuf)
    return Response(200, reply, headers)


def other_signal(context: Context) -> Response:
    raise HttpError(
        404,
        "only traces are taken, at /v1/traces; set OTEL_LOGS_EXPORTER=none and "
        "OTEL_METRICS_EXPORTER=none, or send those elsewhere",
    )


def grpc(context: Context, method: str) -> Response:
    raise HttpError(404, "gRPC is not spoken here; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf")


def _body(request: WsgiRequest) -> bytes:
    if not (request.header("content-length") or request.header("transfer-encoding")):
        return b""
    encoding = request.header("content-encoding").strip().lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        raise HttpError(415, "Content-Encoding must be gzip, or absent")
    body = request.read(MAX_BODY_BYTES)
    if encoding.endswith("gzip") or body.startswith(b"\x1f\x8b"):
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise HttpError(400, "the body is not whole gzip") from None
    if len(body) > MAX_BODY_BYTES:
        raise too_large(MAX_BODY_BYTES)
    return body
