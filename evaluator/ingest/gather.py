"""Whole sessions out of what was read, with no database: the same requests as the store makes."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from ..trace.events import Event, Header, Item, Problem, request_bytes
from ..trace.lifecycle import LIFECYCLE_TYPES
from ..trace.merge import merge
from ..trace.running_summary import RunningSummary
from ..wire import EvalRequest
from .files import Report, read_paths

_DROPPED: dict[str, Any] = {}


class Gathered:
    """Sessions in order of first appearance. Iterating uses them up, one (header, request) each."""

    def __init__(self, sessions: dict[str, list[Item]], report: Report) -> None:
        self._sessions = sessions
        self._report = report

    def __len__(self) -> int:
        return len(self._sessions)

    def __iter__(self) -> Iterator[tuple[Header, bytes]]:
        for session_id in list(self._sessions):
            summary = RunningSummary()
            events, _ = merge(summary, self._sessions.pop(session_id), [], self._report)
            numbers: Iterable[int] = [event.id for event in events]
            if 0 in numbers or len(set(numbers)) < len(events):
                numbers = range(1, len(events) + 1)
            header = summary.header(session_id)
            rows = [(e.ts, n, e.type, e.text) for n, e in zip(numbers, events, strict=True)]
            yield header, request_bytes(header, rows)


def gather(items: Iterable[Item], report: Report) -> Gathered:
    sessions: dict[str, list[Item]] = {}
    for item in items:
        sessions.setdefault(item.session_id, []).append(item)
        for event in [item] if isinstance(item, Event) else item.events:
            if event.type not in LIFECYCLE_TYPES:
                event.payload = _DROPPED  # The text is enough, at a fraction of the memory.
    return Gathered(sessions, report)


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
