"""The session that a scorer sees in some spans, and short views of it."""

from evaluator.ingest.otlp import read_session
from evaluator.scoring import Session

from ...support.spans import request_of


def session(*spans):
    return Session(request_of(read_session("s", list(spans))))


def payloads(found, kind):
    return [event.payload for event in found.events if event.event_type == kind]


def talk(found):
    return [message.text for message in found.conversation]


def calls(found):
    return [(call.name, call.input, call.error) for call in found.tool_calls]
