"""What arrives, redacted and grouped into one transaction's worth at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..db.transaction import LIST_SIZE
from ..ingest.redacting import redact_items
from ..trace.events import Bundle, Event, Item
from ..trace.redaction import Redactor
from ..trace.spans import Span

# A batch is large enough to share the cost of an fsync, and too small to block anyone for long.
_MOST_EVENTS = 8000
_MOST_BYTES = 4 * 1024 * 1024
_MOST_SPANS = 1000


@dataclass
class Batch:
    """`count` is that of its events and spans. `raw_ids` has the session ids that were redacted."""

    sessions: dict[str, list[Event | Bundle]] = field(default_factory=dict)
    traces: dict[str, list[Span]] = field(default_factory=dict)
    raw_ids: dict[str, str] = field(default_factory=dict)
    count: int = 0
    is_full: bool = False


def batches(items: Iterable[Item], redactor: Redactor) -> Iterator[Batch]:
    rest = iter(items)
    while (batch := _next_batch(rest, redactor)).sessions or batch.traces:
        yield batch


def _next_batch(items: Iterator[Item], redactor: Redactor) -> Batch:
    batch, size = Batch(), 0
    sessions, traces = batch.sessions, batch.traces
    for item in redact_items(items, redactor, batch.raw_ids):
        if isinstance(item, Event):
            sessions.setdefault(item.session_id, []).append(item)
            batch.count, size = batch.count + 1, size + len(item.text)
        elif isinstance(item, Span):
            traces.setdefault(item.trace_id, []).append(item)
            batch.count, size = batch.count + 1, size + _MOST_BYTES // _MOST_SPANS
        else:
            sessions.setdefault(item.session_id, []).append(item)
            batch.count, size = batch.count + len(item.events), size + item.size
        groups = len(sessions) + len(traces)
        if batch.count >= _MOST_EVENTS or size >= _MOST_BYTES or groups == LIST_SIZE:
            batch.is_full = True
            break
    return batch
