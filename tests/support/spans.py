"""Invented spans, and the sessions that spans make."""

import json
import logging
from itertools import count

from evaluator.ingest.otlp import read_document, read_protobuf, read_session, session_of
from evaluator.trace.events import request_bytes
from evaluator.trace.spans import Span
from evaluator.wire import EvalRequest

READER_LOG = logging.getLogger("evaluator.ingest.otlp.sessions")
START = 1_780_000_000_000_001
RESOURCE = {"service.name": "shop", "deployment.environment.name": "prod"}

_ids = count(1)


def span(name, start, end, parent=None, attributes=(), *, error=None, events=(), scope="test"):
    """Times are in milliseconds from `START`. A span with no parent starts a trace."""
    number = next(_ids)
    return Span(
        parent.trace_id if parent else f"{number:032x}",
        f"{number:016x}",
        parent.span_id if parent else "",
        name,
        START + start * 1000,
        START + end * 1000,
        error,
        dict(attributes),
        [[START + end * 1000, *event] for event in events],
        RESOURCE,
        scope,
    )


def agent(name, start, end, parent=None, attributes=(), **more):
    own = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return span(f"invoke_agent {name}", start, end, parent, own | dict(attributes), **more)


def chat(start, end, parent=None, sent=None, reply=None, attributes=(), **more):
    own = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "small"}
    if "error" not in more:
        own |= {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10}
    if sent is not None:
        own["gen_ai.input.messages"] = json.dumps(sent)
    if reply is not None:
        own["gen_ai.output.messages"] = json.dumps([reply])
    return span("chat small", start, end, parent, own | dict(attributes), **more)


def tool(name, start, end, parent=None, arguments=None, result=None, attributes=(), **more):
    own = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    if arguments is not None:
        own["gen_ai.tool.call.arguments"] = json.dumps(arguments)
    if result is not None:
        own["gen_ai.tool.call.result"] = result
    return span(f"execute_tool {name}", start, end, parent, own | dict(attributes), **more)


def user(text):
    return {"role": "user", "parts": [{"type": "text", "content": text}]}


def says(text):
    return {"role": "assistant", "parts": [{"type": "text", "content": text}]}


def asks(name, call_id, **arguments):
    part = {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}
    return {"role": "assistant", "parts": [part]}


def answers(call_id, response):
    part = {"type": "tool_call_response", "id": call_id, "response": response}
    return {"role": "tool", "parts": [part]}


def turn(session_id, calls=1, start=0):
    """A finished trace of 2 * calls + 2 spans, whose requests keep the latest few messages."""
    root = agent("clerk", start, start + 4 * calls + 4, attributes={"session.id": session_id})
    spans, sent = [root], [user("Count the stock.")]
    for number in range(calls):
        at, ask = start + 4 * number + 1, asks("count", f"c{number}", shelf=number)
        spans.append(chat(at, at + 1, root, sent, ask))
        spans.append(tool("count", at + 2, at + 3, root, {"shelf": number}, "4"))
        sent = [*sent[-4:], ask, answers(f"c{number}", "4")]
    return [*spans, chat(start + 4 * calls + 1, start + 4 * calls + 2, root, sent, says("Done."))]


def document(spans):
    """The spans as the JSON of an export request."""
    return {
        "resourceSpans": [
            {
                "resource": {"attributes": _pairs(each.resource)},
                "scopeSpans": [{"scope": {"name": each.scope}, "spans": [_encoded(each)]}],
            }
            for each in spans
        ]
    }


def _encoded(span):
    return {
        "traceId": span.trace_id,
        "spanId": span.span_id,
        "parentSpanId": span.parent_id,
        "name": span.name,
        "startTimeUnixNano": str(span.start * 1000),
        "endTimeUnixNano": str(span.end * 1000),
        "attributes": _pairs(span.attributes),
        "events": [
            {"timeUnixNano": str(at * 1000), "name": name, "attributes": _pairs(attributes)}
            for at, name, attributes in span.events
        ],
        "status": {} if span.error is None else {"code": 2, "message": span.error},
    }


def _pairs(attributes):
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": _pairs(value)}}
    names = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}
    return {} if value is None else {names[type(value)]: value}


def protobuf(spans):
    """The spans as `opentelemetry-proto` writes an export request."""
    from base64 import b64encode

    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    record = document(spans)
    for group in record["resourceSpans"]:
        encoded = group["scopeSpans"][0]["spans"][0]
        for name in ("traceId", "spanId", "parentSpanId"):
            encoded[name] = b64encode(bytes.fromhex(encoded[name])).decode()
    return ParseDict(record, ExportTraceServiceRequest()).SerializeToString()


def spans_in(folder):
    """The spans of a folder of request bodies."""
    problems, spans = [], []
    for path in sorted(folder.iterdir()):
        if path.suffix == ".json":
            spans += read_document(json.loads(path.read_bytes()), path.name, problems.append)
        else:
            spans += read_protobuf(path.read_bytes(), path.name, problems.append)
    assert not problems
    return spans


def bundles_of(spans):
    traces, sessions = {}, {}
    for each in spans:
        traces.setdefault(each.trace_id, []).append(each)
    for trace in traces.values():
        if session_id := session_of(trace):
            sessions.setdefault(session_id, []).extend(trace)
    return [read_session(*session) for session in sorted(sessions.items())]


def request_of(bundle):
    rows = [(e.ts, number, e.type, e.text) for number, e in enumerate(bundle.events, 1)]
    return EvalRequest.from_dict(json.loads(request_bytes(bundle.header, rows)))


def reraise(record):
    """A filter for `READER_LOG`. The reader survives its own faults, and tests must see them."""
    raise record.exc_info[1]
