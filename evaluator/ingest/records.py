"""Tell each record of a stream apart by its content, and hand it to its reader."""

from collections.abc import Callable, Iterator
from typing import IO, Any

from ..trace.events import Item, Problem
from .event_lines import read_event
from .exports import read_export
from .scanner import Scanner
from .transcripts import is_message, message_lists, read_chat

_EVENT_KEYS = frozenset({"timestamp", "session_id", "agent_id", "type"})


def read_stream(stream: IO[str], name: str, report: Callable[[Problem], None]) -> Iterator[Item]:
    scanner = Scanner(stream, is_message, lambda line, why: report(Problem(f"{name}:{line}", why)))
    loose: list[Any] = []  # A file may also be one transcript, a message to a line.
    for record, source in scanner:
        try:
            if type(record) is dict and record.keys() >= _EVENT_KEYS:
                yield read_event(record, source)
            elif is_message(record) and "session_id" not in record:
                loose.append(record)
            else:
                yield _read(record, source, f"{name}:{scanner.place}")
        except ValueError as error:
            report(Problem(f"{name}:{scanner.place}", str(error)))
    try:
        if loose:
            yield read_chat({"messages": loose}, name)
    except ValueError as error:
        report(Problem(name, str(error)))


def _read(record: Any, source: str | None, place: str) -> Item:
    if isinstance(record, list):
        record = {"messages": record}
    if record.get("type") != "model_request" and message_lists(record):
        return read_chat(record, place)
    if "events" in record or ("schema_version" in record and "type" not in record):
        return read_export(record, place)
    if len(record.keys() & _EVENT_KEYS) > 1:
        return read_event(record, source)
    raise ValueError(
        "not an event (timestamp, session_id, agent_id, type), a session export (events) "
        "or a transcript (a list of messages that have a role)"
    )
