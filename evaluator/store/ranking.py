"""Sessions in the order of one of their scores."""

from dataclasses import replace
from typing import NamedTuple

from ..db import Row, Transaction
from . import selection
from .conditions import SESSIONS, standing, within
from .filters import Filter, ScoreRange
from .paging import Order, Page, read_page
from .where import Reach, Where

# This is the order of the index by value, so that a million equal scores need no sorting.
_ORDER = ("c.value", "c.latest", "c.completed_at", "c.started_at", "c.evaluation")
_FROM_SESSIONS = "sessions s CROSS JOIN evaluations e CROSS JOIN scores c"
_FROM_SCORES = "scores c CROSS JOIN evaluations e CROSS JOIN sessions s"


class Ranking(NamedTuple):
    key: str
    highest_first: bool = False


def page(
    tx: Transaction, wanted: Filter, by: Ranking, columns: str, limit: int, cursor: str | None
) -> Page[Row]:
    """List the sessions that have the score. `columns` are those of `sessions s`."""
    where, source = _plan(tx, wanted, by.key)
    order, sieve = Order(_ORDER, not by.highest_first), selection.sieve_for(tx, wanted)
    return read_page(tx, f"{columns} FROM {source}", where, order, limit, cursor, sieve)


def _plan(tx: Transaction, wanted: Filter, key: str) -> tuple[Where, str]:
    """Sort the matches if they are few. Otherwise read the scores in order, and test each."""
    ranges = [it for it in wanted.scores if it.key == key] or [ScoreRange(key, None, None)]
    others = replace(wanted, text="", scores=[it for it in wanted.scores if it.key != key])
    where = selection.matching(tx, SESSIONS, others, Reach.ALL)
    # Two common filters may share few sessions, and it takes a long scan to find those once.
    few = where.few(tx, f"SELECT s.id FROM sessions s WHERE {where}")
    if few is not None:
        where = Where(SESSIONS, wanted.org).start_from("id", few)
    where.add(f"e.session = s.id AND c.evaluation = e.id AND {standing('c', wanted)}")
    for bounds in ranges:
        where.add(within(where, bounds, "c"))
    if few is not None:
        return where, _FROM_SESSIONS
    # The index of scores has these too, which saves looking up the sessions that fail them.
    where.add(where.between("c.started_at", wanted.started_from, wanted.started_until))
    return where.add("c.org = :org"), _FROM_SCORES
