"""Reading the paths that a command was given, and saying what was in them."""

from collections.abc import Iterator, Sequence

from ..ingest.files import ChatId, by_content, read_paths
from ..text import listing
from ..trace.call_counts import CallCounts
from ..trace.events import Event, Item, Problem
from ..trace.spans import Span
from . import terminal

_MAX_LISTED = 100


class Reading:
    """Iterate for the items. Bad input is reported as it is met, and counted in `problems`."""

    def __init__(self, paths: Sequence[str], chat_id: ChatId = by_content) -> None:
        self.problems = 0
        self._paths = paths
        self._chat_id = chat_id
        self._forms: dict[str, None] = {}

    def __iter__(self) -> Iterator[Item]:
        for item in read_paths(self._paths, self.report, self._chat_id):
            if isinstance(item, Event):
                self._forms["event lines"] = None
            else:
                self._forms["OpenTelemetry spans" if isinstance(item, Span) else item.form] = None
            yield item

    def report(self, problem: Problem) -> None:
        self.problems += 1
        if self.problems <= _MAX_LISTED:
            terminal.warn(str(problem))
        elif self.problems == _MAX_LISTED + 1:
            terminal.warn("more bad input follows; it is counted but not listed")

    def say(self, counts: CallCounts) -> None:
        if self._forms:
            terminal.warn(f"Read {listing(list(self._forms))}: {counts}.")
