"""Whole sessions out of what was read, with no database: the same requests as the store makes."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from ..trace.events import Bundle, Event, Header, Item, Problem, Report
from ..trace.lifecycle import LIFECYCLE_TYPES
from ..trace.merge import merge
from ..trace.running_summary import RunningSummary
from ..trace.spans import Span
from ..trace.trimming import request_to_send
from ..wire import EvalRequest
from .files import read_paths
from .otlp import read_session, session_of
from .redacting import configured_redactor, redact_items

_DROPPED: dict[str, Any] = {}


class Gathered:
    """Sessions in order of first appearance. Iterating uses them up, one (header, request) each."""

    def __init__(self, items: Iterable[Item], report: Report) -> None:
        self._report = report
        self._sessions: dict[str, list[Event | Bundle]] = defaultdict(list)
        traces: dict[str, dict[str, Span]] = {}
        self._redactor = configured_redactor()
        for item in redact_items(items, self._redactor):
            if type(item) is Event:
                self._sessions[item.session_id].append(_lightened(item))
            elif type(item) is Bundle:
                self._add(item)
            elif type(item) is Span:
                traces.setdefault(item.trace_id, {}).setdefault(item.span_id, item)
        by_session: dict[str | None, list[Span]] = {}
        for trace in traces.values():
            by_session.setdefault(session_of([*trace.values()]), []).extend(trace.values())
        for name, spans in by_session.items():
            if name is not None:
                self._add(read_session(name, spans))

    def __len__(self) -> int:
        return len(self._sessions)

    def __iter__(self) -> Iterator[tuple[Header, bytes]]:
        for session_id in list(self._sessions):
            summary = RunningSummary()
            items = self._sessions.pop(session_id)
            events = merge(summary, items, [], self._report, self._redactor.seal).fresh
            numbers: Iterable[int] = [event.id for event in events]
            if 0 in numbers or len(set(numbers)) < len(events):
                numbers = range(1, len(events) + 1)
            header = summary.header(session_id)
            rows = [(e.ts, n, e.type, e.text) for n, e in zip(numbers, events, strict=True)]
            yield header, request_to_send(header, summary.size, rows.copy)

    def _add(self, bundle: Bundle) -> None:
        bundle.events = [_lightened(event) for event in bundle.events]
        self._sessions[bundle.session_id].append(bundle)


def _lightened(event: Event) -> Event:
    """Most events need only their text from here on, which takes a fraction of the memory."""
    if event.type not in LIFECYCLE_TYPES:
        event.payload = _DROPPED
    return event


def gather(items: Iterable[Item], report: Report) -> Gathered:
    return Gathered(items, report)


def read_sessions(*paths: str | os.PathLike[str]) -> Iterator[EvalRequest]:
    """The sessions in files and folders, as an evaluator gets them. Bad input is a ValueError."""

    def refuse(problem: Problem) -> None:
        raise _Refused(problem)

    try:
        for _, request in gather(read_paths(paths, refuse), refuse):
            yield EvalRequest.from_json(request)
    except _Refused as refused:
        raise ValueError(str(refused)) from None


class _Refused(Exception):
    """Not a ValueError, which the readers would catch and report again."""
