"""Take events and spans in."""

from array import array
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from ..db import Database, Transaction, chunks
from ..db.transaction import LIST_SIZE
from ..ingest.redacting import configured_redactor
from ..trace.call_counts import CallCounts
from ..trace.events import Bundle, Event, Item, Report
from ..trace.merge import Seal, merge
from ..trace.redaction import Redactor
from . import changes, duplicates, figures, payloads, rebuilding, refresh, schedule, traces
from .batches import Batch, batches
from .payloads import records_of
from .redaction_key import key_in
from .session_keys import keys_by_id
from .tombstones import Tombstones

_redactors: WeakKeyDictionary[Database, Redactor] = WeakKeyDictionary()


@dataclass
class Intake:
    """`read` counts events and spans, and `passed_over` those of them that were erased.

    `added` counts the new events. `sessions` and `traces` hold keys, some of them twice.
    """

    read: int = 0
    added: int = 0
    passed_over: int = 0
    sessions: "array[int]" = field(default_factory=lambda: array("q"))
    traces: "array[int]" = field(default_factory=lambda: array("q"))

    def finish_files(self, db: Database, org: str) -> CallCounts:
        """End the load of files that will not grow. Returns what their sessions now hold."""
        self.added += refresh.catch_up(db, org)
        with db.read() as tx:
            keys = list({*self.sessions, *traces.sessions_of(tx, self.traces)})
            found = figures.count_calls(tx, keys)
        for chunk in chunks(keys, 20 * LIST_SIZE):
            with db.write() as tx:
                schedule.count_quiet_from_last_event(tx, chunk)
        return found


def ingest(
    db: Database,
    org: str,
    items: Iterable[Item],
    report: Report,
    progress: Callable[[Intake], None] = lambda intake: None,
    *,
    restore: bool = False,
) -> Intake:
    """Store `items` batch by batch. Taking the same ones again changes nothing.

    What was erased is passed over, unless it is to be restored.
    """
    intake = Intake()
    redactor = _redactor_for(db)
    committed: Future[None] | None = None
    with ThreadPoolExecutor(1) as committer:
        for batch in batches(items, redactor):
            if committed:
                committed.result()
            with ExitStack() as transaction:
                tx = transaction.enter_context(db.write())
                _write(tx, org, batch, report, intake, redactor.seal, restore)
                if batch.is_full:  # The next batch is read while this one goes to disk.
                    committed = committer.submit(transaction.pop_all().close)
            progress(intake)
    if committed:
        committed.result()
    return intake


def _write(
    tx: Transaction,
    org: str,
    batch: Batch,
    report: Report,
    intake: Intake,
    seal: Seal,
    restore: bool,
) -> None:
    refresh.take_turn(tx, org)
    erased = Tombstones(tx, org)
    if restore:
        erased.lift([*batch.sessions, *batch.raw_ids.values()], batch.traces)
    intake.passed_over += _follow_raw_ids(tx, org, batch, erased)
    intake.passed_over += erased.screen_sessions(batch.sessions)
    intake.passed_over += erased.screen_traces(batch.traces)
    if batch.sessions:
        _store_events(tx, org, batch.sessions, report, intake, seal)
    loaded = traces.add(tx, org, batch.traces, intake.traces) if batch.traces else {}
    intake.added += rebuilding.step(tx, org, tx.now, loaded)
    intake.passed_over += erased.screen_traces(batch.traces)  # The step may bar more.
    intake.read += batch.count


def _redactor_for(db: Database) -> Redactor:
    """Neither the key nor the settings change while a database is open."""
    if db not in _redactors:
        with db.read() as tx:
            _redactors[db] = configured_redactor(key_in(tx))
    return _redactors[db]


def _follow_raw_ids(tx: Transaction, org: str, batch: Batch, erased: Tombstones) -> int:
    """A session may have been stored or erased under its raw id, before a rule redacted that.

    Returns how many events were passed over as erased.
    """
    by_raw_id = {raw: batch.sessions.pop(name) for name, raw in batch.raw_ids.items()}
    passed_over, stored = erased.screen_sessions(by_raw_id), keys_by_id(tx, org, by_raw_id)
    for name, raw in batch.raw_ids.items():
        if raw in by_raw_id:
            batch.sessions[raw if raw in stored else name] = by_raw_id[raw]
    return passed_over


def _store_events(
    tx: Transaction,
    org: str,
    batch: dict[str, list[Event | Bundle]],
    report: Report,
    intake: Intake,
    seal: Seal,
) -> None:
    touched, changed = changes.begin(tx, org, list(batch)), []
    for change, known in zip(touched, duplicates.find(tx, touched, batch, seal), strict=True):
        items = batch[change.name]
        change.fresh, dropped, is_changed = merge(change.summary, items, known, report, seal)
        if dropped:
            changes.drop_events(tx, change, [event.id for event in dropped])
            kept = records_of(known[: -len(dropped)])
            payloads.replace(tx, change.key, change.generation, kept)
        if is_changed:
            changed.append(change)
    # A new session is whole in memory, so only those that grew wait for their figures.
    whole = [change for change in changed if not change.key]
    grown = [(change.name, change.summary.size) for change in changed if change.key]
    changes.save(tx, org, changed, from_spans=False)
    blocks = [
        row
        for it in changed
        for row in payloads.block_rows(it.key, it.generation, records_of(it.fresh))
    ]
    tx.insert("payloads", payloads.BLOCK_COLUMNS, blocks)
    figures.add(tx, org, ((it.key, it.header, it.fresh_as_sent()) for it in whole))
    refresh.mark(tx, org, grown)
    intake.added += sum(len(change.fresh) for change in changed)
    intake.sessions.extend(change.key for change in touched if change.key)
