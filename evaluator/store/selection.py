"""The rows that a filter selects. Every query starts here, so none can pass over a field."""

from dataclasses import replace
from functools import partial

from ..db import Row, Transaction, chunks
from . import search
from .conditions import CONDITIONS, EVALUATIONS, EVENTS, SESSIONS
from .filters import Filter, FilterError
from .paging import Order, Page, Sieve, read_page
from .where import Reach, Where

_MOST_COUNTED, _MOST_LOOKED_UP = 10_000, 1000
_NAMES = {SESSIONS: "sessions", EVALUATIONS: "evaluations", EVENTS: "events"}


def can_apply(table: str, *attributes: str) -> bool:
    # SQL cannot read compressed text, so a search comes to it as the keys that it found.
    return all(table in CONDITIONS["keys" if it == "text" else it] for it in attributes)


def matching(tx: Transaction, table: str, wanted: Filter, reach: Reach = Reach.PAGE) -> Where:
    """Turn the filter into conditions on one of the tables in `conditions`."""
    _require(table, wanted)
    wanted, where = searched(tx, table, wanted), Where(table, wanted.org, reach)
    for apply in dict.fromkeys(CONDITIONS[attribute][table] for attribute in wanted.given()):
        apply(tx, where, wanted)
    return where


def matching_keys(tx: Transaction, wanted: Filter) -> list[int]:
    """The sorted keys of the sessions that the filter selects."""
    return _keys(tx, SESSIONS, wanted)


def searched(tx: Transaction, table: str, wanted: Filter) -> Filter:
    """Look the filter's text up once, so that a report of several queries need not search again."""
    return replace(wanted, text="", keys=_keys(tx, table, wanted)) if wanted.text else wanted


def page(
    tx: Transaction,
    table: str,
    wanted: Filter,
    select: str,
    time: str,
    limit: int,
    cursor: str | None,
    *,
    ascending: bool = False,
) -> Page[Row]:
    """A page of the matching rows, by `time`. Text is looked for only until the page is full."""
    _require(table, wanted)
    where = matching(tx, table, replace(wanted, text=""))
    order = Order.by_time(table, time, ascending=ascending)
    return read_page(tx, select, where, order, limit, cursor, sieve_for(tx, wanted))


def sieve_for(tx: Transaction, wanted: Filter) -> Sieve | None:
    return partial(_holding, tx, wanted.text) if wanted.text else None


def count_sessions(tx: Transaction, wanted: Filter) -> tuple[int, bool]:
    """Count the matches up to a bound that keeps it quick, and say whether there are more."""
    where = matching(tx, SESSIONS, wanted, Reach.COUNT)
    most = _MOST_LOOKED_UP if where.has_lookups else _MOST_COUNTED
    sql = f"SELECT COUNT(*) FROM (SELECT 1 FROM sessions s WHERE {where} LIMIT {most + 1}) found"
    ((count,),) = tx.all(sql, **where.parameters)
    return min(count, most), count > most


def _require(table: str, wanted: Filter) -> None:
    for attribute in wanted.given():
        if not can_apply(table, attribute):
            raise FilterError(f"this cannot be filtered by {attribute.replace('_', ' ')}")


def _keys(tx: Transaction, table: str, wanted: Filter) -> list[int]:
    where = matching(tx, table, replace(wanted, text=""))
    sql = f"SELECT {table}.{where.session} FROM {_NAMES[table]} {table} WHERE {where}"
    keys = sorted({key for (key,) in tx.all(sql, **where.parameters)})
    return sorted(_holding(tx, wanted.text, keys)) if wanted.text else keys


def _holding(tx: Transaction, words: str, keys: list[int]) -> set[int]:
    return {key for batch in chunks(keys) for key in search.matching(tx, batch, words)}
