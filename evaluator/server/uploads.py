"""The routes that take data in: events and transcripts, and OpenTelemetry's traces."""

import gzip
import io
import zlib
from collections.abc import Iterator
from functools import partial

from ..ingest import otlp
from ..ingest.records import read_body
from ..store.intake import ingest
from ..trace.events import Problem
from ..web.messages import HttpError, Response, declared_length, json_response, too_large
from ..web.wsgi import WsgiRequest
from ..wire import parse_json
from . import budget
from .context import Context

MAX_BODY_BYTES = otlp.MAX_BODY_BYTES
MAX_BODY_LINES = 500_000
MAX_BODY_VALUES = 8_000_000
_PROBLEMS_NAMED = 10
_PROTOBUF, _JSON = "application/x-protobuf", "application/json"


class _Skipped:
    """Count what was left out of a body, and keep the first few causes."""

    def __init__(self) -> None:
        self.count = 0
        self.causes: list[str] = []

    def __call__(self, problem: Problem) -> None:
        self.count += 1
        if self.count <= _PROBLEMS_NAMED:
            self.causes.append(str(problem).removeprefix(": "))


def add_events(context: Context) -> Response:
    context.query.allow()
    skipped = _Skipped()
    with budget.share() as hold:
        body = _body(context.request, budget.JSON_MARKS, hold)
        if body.count(b"\n") > MAX_BODY_LINES:
            raise HttpError(413, f"the body is over the limit of {MAX_BODY_LINES:,} lines")
        accepted = ingest(context.db, context.org, read_body(body, skipped), skipped).read
    counts = {"accepted": accepted, "skipped": skipped.count}
    return json_response({**counts, "errors": skipped.causes} if skipped.count else counts)


def add_traces(context: Context) -> Response:
    """Take OTLP over HTTP. The reply has the request's encoding, also when it is a refusal."""
    encoding = context.request.header("content-type").partition(";")[0].strip().lower()
    if encoding not in (_PROTOBUF, _JSON):
        raise HttpError(415, f"Content-Type must be {_PROTOBUF} or {_JSON}")
    with budget.share() as hold:
        return _add_traces(context, encoding, hold)


def _add_traces(context: Context, encoding: str, hold: budget.Hold) -> Response:
    is_protobuf, headers, skipped = encoding == _PROTOBUF, [("Content-Type", encoding)], _Skipped()
    try:
        marks = budget.PROTOBUF_MARKS if is_protobuf else budget.JSON_MARKS
        body = _body(context.request, marks, hold)
        if is_protobuf:
            spans = list(otlp.read_protobuf(body, "", skipped))
        elif isinstance(document := parse_json(body), dict):
            spans = list(otlp.read_document(document, "", skipped))
        else:
            raise ValueError("body: expected an object")
    except (HttpError, ValueError) as error:
        status, more = (error.status, error.headers) if isinstance(error, HttpError) else (400, ())
        return Response(status, otlp.status_reply(str(error), is_protobuf), [*headers, *more])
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


def _body(request: WsgiRequest, marks: bytes, hold: budget.Hold) -> bytes:
    """Return the inflated body, once the budget has room for all that parsing it can take."""
    if not (request.header("content-length") or request.header("transfer-encoding")):
        return b""
    encoding = request.header("content-encoding").strip().lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        raise HttpError(415, "Content-Encoding must be gzip, or absent")
    length = declared_length(request)
    hold(MAX_BODY_BYTES if length is None else min(length, MAX_BODY_BYTES))
    body = request.read(MAX_BODY_BYTES)
    is_gzip = encoding.endswith("gzip") or body.startswith(b"\x1f\x8b")
    size = values = 0
    for piece in _pieces(body, is_gzip):
        size, values = size + len(piece), values + budget.count_marks(piece, marks)
        if size > MAX_BODY_BYTES:
            raise too_large(MAX_BODY_BYTES)
    if values > MAX_BODY_VALUES:
        raise HttpError(413, f"the body is over the limit of {MAX_BODY_VALUES:,} keys and values")
    hold(len(body) + budget.parsed_size(size, values))
    return b"".join(_pieces(body, is_gzip)) if is_gzip else body


def _pieces(body: bytes, is_gzip: bool) -> Iterator[bytes]:
    stream = gzip.GzipFile(fileobj=io.BytesIO(body)) if is_gzip else io.BytesIO(body)
    try:
        yield from iter(partial(stream.read, 64 * 1024), b"")
    except (OSError, EOFError, zlib.error):
        raise HttpError(400, "the body is not whole gzip") from None
