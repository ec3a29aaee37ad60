"""Tell each record of a file or a body apart by its content, and hand it to its reader."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from ..jsontext import storable_json
from ..trace.events import EVENT_TYPES, Item, Problem, Report
from ..trace.fields import Payload, string
from .event_lines import Copies, read_event
from .exports import is_export, read_export
from .forms import READABLE
from .logs import Logs, is_row
from .otlp import read_document
from .redacting import redact_problems
from .scanner import NOT_AN_OBJECT, Lines, Scanner
from .transcripts import read_chat, request_in

_EVENT_KEYS = frozenset({"timestamp", "session_id", "agent_id", "type"})
_UNKNOWN = (
    "not an event (timestamp, session_id, agent_id, type), a session export (events), "
    "OTLP (resourceSpans) or a transcript (a list of messages that have a role)"
)
_MAX_HELD_PROBLEMS = 1000
# A document is a list of records, or an object that goes on in an indented line.
is_document = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:\[\s*[\[{]|\{(?:\r?\n|.*[\[{,] ?\r?\n[ \t]))"
).match


def read_stream(
    stream: IO[str],
    name: str,
    report: Report,
    logs: Logs | None = None,
    copies: Copies | None = None,
    first_line: int = 1,
) -> Iterator[Item]:
    """A file's items. One that holds nothing of a known form gets one problem, not one a line.

    The last two arguments are for going on from an earlier reading.
    """
    held: list[Problem] = []
    unnamed = 0

    def hold(problem: Problem) -> None:
        nonlocal unnamed
        if reader.knows_form:
            release()
            report(problem)
        elif len(held) < _MAX_HELD_PROBLEMS:
            held.append(problem)
        else:
            unnamed += 1

    def release() -> None:
        nonlocal unnamed
        for problem in held:
            report(problem)
        if unnamed:
            report(Problem(name, f"{unnamed:,} more records before the first good one are skipped"))
        held.clear()
        unnamed = 0

    reader = _Reader(f"{name}:", hold, logs or Logs(), copies or Copies())
    reader.knows_form = first_line > 1
    items = reader.read(Scanner(stream, is_row, reader.refuse, first_line), name)
    for first_item in islice(items, 1):
        release()
        yield first_item
    yield from items
    is_foreign = held and held[0].cause.startswith((NOT_AN_OBJECT, _UNKNOWN))
    if reader.knows_form or (len(held) < 2 and not is_foreign):
        release()
    else:
        hint = "" if is_foreign else f" ({held[0]})"
        report(Problem(name, f"not a supported form{hint}. These are read, as JSON: {READABLE}"))


def read_body(body: bytes, report: Report) -> Iterator[Item]:
    """The items of a request's body. Unless it is one document, each line stands alone."""
    reader = _Reader("line ", report, Logs(), Copies())
    if is_document(body):
        text = io.TextIOWrapper(io.BytesIO(body), "utf-8", "surrogateescape")
        return reader.read(Scanner(text, is_row, reader.refuse), "body")
    return reader.read(Lines(body, reader.refuse), "body")


class _Reader:
    """Reads one file or body. `prefix` and a line's number make a place."""

    def __init__(self, prefix: str, report: Report, logs: Logs, copies: Copies) -> None:
        self.knows_form = False
        self._prefix = prefix
        self._report = redact_problems(report)
        self._logs = logs
        self._numbered = copies.numbered

    def read(self, records: Scanner | Lines, name: str) -> Iterator[Item]:
        for record, source in records:
            try:
                if (
                    type(record) is dict
                    and "timestamp" in record
                    and "session_id" in record
                    and "agent_id" in record
                    and "type" in record
                    # Claude Code's stream gives a sub-agent's messages those four keys too.
                    and not ("parent_tool_use_id" in record and is_row(record.get("message")))
                ):
                    self.knows_form = True
                    yield self._numbered(read_event(record, source))
                else:
                    yield from self._read_other(record, source, str(records.place))
            except ValueError as error:
                self.refuse(records.place, str(error))
        yield from self._logs.bundles(name, self._report)

    def refuse(self, line: int | str, cause: str) -> None:
        self._report(Problem(f"{self._prefix}{line}", cause))

    def _read_other(self, record: Any, source: str | None, line: str) -> Iterator[Item]:
        """Read any record but a whole event line."""
        knew_form, self.knows_form = self.knows_form, True
        place = self._prefix + line
        is_otlp = isinstance(record, dict) and record.keys() & {"resourceSpans", "resource_spans"}
        if not is_otlp:  # It has a limit of its own.
            storable_json(record, source)  # Refuses what is nested too deeply for the readers.
        if isinstance(record, list) and any(map(is_row, record)):
            rows = Logs()
            for index, row in enumerate(record):
                rows.add_row(row, f"messages[{index}]")
            yield from rows.bundles(place, self._report)
        elif isinstance(record, list):
            self.knows_form = knew_form
            raise ValueError(_UNKNOWN)
        elif is_otlp:
            yield from read_document(record, place, self._report)
        elif self._logs.take(record, f"line {line}"):
            return
        elif record.get("type") != "model_request" and request_in(record):
            yield read_chat(record, place)
        elif is_export(record):
            yield read_export(record, place)
        elif _is_meant_as_event(record):
            yield read_event(record, source)
        else:
            self.knows_form = knew_form
            raise ValueError(_UNKNOWN)


def _is_meant_as_event(record: Payload) -> bool:
    """Other logs have a `timestamp` and a `type` too, and it would mislead to ask them for more."""
    return len(record.keys() & _EVENT_KEYS) > (1 if string(record, "type") in EVENT_TYPES else 2)
