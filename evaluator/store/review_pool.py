"""The sessions that a review has left, and a uniformly random pick among them."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..db import Transaction, chunks
from ..db.transaction import LIST_SIZE
from . import sampling, search
from .conditions import SESSIONS
from .filters import Filter
from .sampling import Population
from .selection import matching
from .where import Where, any_row

MAX_COUNTED = 1000
_PROBES = 100

_ID_RANGE = "SELECT (SELECT MIN(id) FROM sessions), (SELECT MAX(id) FROM sessions)"
_LABELS = "FROM labels b WHERE b.org = :org AND b.name = :name"
_TURNS = "FROM turns t WHERE t.name = :name"
_SKIPS = f"{_TURNS} AND t.reviewer = :reviewer AND t.answer = 'skip'"
_CLAIMS = f"{_TURNS} AND t.reviewer <> :reviewer AND t.claimed_until > :now"
_NOT_SKIPPED = "NOT " + any_row(f"SELECT 1 {_SKIPS} AND t.session = s.id")
_NOT_CLAIMED = "NOT " + any_row(f"SELECT 1 {_CLAIMS} AND t.session = s.id")


@dataclass(frozen=True)
class Review:
    """Everyone who gives one label under one filter has the same `id`.

    `reviewer` tells apart people who share an author's name.
    """

    id: str
    reviewer: str
    author: str
    name: str
    wanted: Filter
    is_second_opinion: bool = False

    @property
    def is_random(self) -> bool:
        return not self.is_second_opinion and sampling.is_neutral(self.wanted)


class Progress(NamedTuple):
    """`left` stops counting above MAX_COUNTED, and takes no account of a search for text."""

    done: int
    left: int
    skipped: int


class Pick(NamedTuple):
    """`key` is None if no session is free. The rest came up before it, and were passed over."""

    key: int | None
    labelled: set[tuple[int, str]]  # Each is a session and the author of its label.
    skipped: set[int]


def progress(tx: Transaction, review: Review) -> Progress:
    where = _selected(tx, review)
    done = _keys(tx, _only(tx, where, _finishing_labels(review)))
    where.add(_is_unfinished(review))
    skipped = _keys(tx, _only(tx, where, _SKIPS))
    left = _keys(tx, where.add(_NOT_SKIPPED), MAX_COUNTED + 1)
    found = sum(len(_holding_text(tx, review, batch)) for batch in chunks(done))
    return Progress(found, len(left), len(skipped))


def pick(tx: Transaction, review: Review, population: Population | None) -> Pick:
    """Go through the sessions in random order, up to the first that is free."""
    if population:  # A filter such as "the last hour" has moved on since the population was fixed.
        review = replace(
            review, wanted=replace(review.wanted, started_from=population.started_from)
        )
    where = _selected(tx, review).add(_NOT_CLAIMED)
    if population:
        where.add("s.id + 0 <= ?", population.last_key)
    sql = f"SELECT b.session, b.author {_finishing_labels(review)} AND b.session IN :keys"
    skips, passed = _sessions_of(tx, where, _SKIPS), Pick(None, set(), set())
    for batch in filter(None, _shuffled(tx, where)):
        keys, finished = _holding_text(tx, review, batch), dict[int, list[str]]()
        for key, author in tx.all(sql, **where.parameters, keys=batch):
            finished.setdefault(key, []).append(author)
        for key in random.sample(keys, len(keys)):
            if key in finished:
                passed.labelled.update((key, author) for author in finished[key])
            elif key in skips:
                passed.skipped.add(key)
            else:
                return passed._replace(key=key)
    return passed


def is_free(tx: Transaction, review: Review, key: int) -> bool:
    where = _with_names(tx, review, Where(SESSIONS, review.wanted.org)).start_from("id", [key])
    return bool(_keys(tx, where.add(_is_unfinished(review)).add(_NOT_SKIPPED).add(_NOT_CLAIMED)))


def _shuffled(tx: Transaction, where: Where) -> Iterator[Sequence[int]]:
    """Yield the matching keys in batches. If they are many, guessing is quicker than listing."""
    keys = _keys(tx, where, MAX_COUNTED + 1)
    if len(keys) > MAX_COUNTED:
        ((low, high),) = tx.all(_ID_RANGE)
        for _ in range(_PROBES):
            guesses = random.choices(range(low, high + 1), k=LIST_SIZE)
            yield _keys(tx, where.copy().start_from("id", guesses))
        keys = _keys(tx, where)
    random.shuffle(keys)
    yield from chunks(keys)


def _selected(tx: Transaction, review: Review) -> Where:
    """A search for text is left out here, and is made only of the sessions that come up."""
    where = _with_names(tx, review, matching(tx, SESSIONS, replace(review.wanted, text="")))
    if review.is_second_opinion:
        return _only(tx, where, f"{_LABELS} AND b.author <> :author")
    return where


def _with_names(tx: Transaction, review: Review, where: Where) -> Where:
    where.parameters.update(
        name=review.name, author=review.author, reviewer=review.reviewer, now=tx.now
    )
    return where


def _only(tx: Transaction, where: Where, rows: str) -> Where:
    """Labels and skips are few beside sessions, so the query starts from them."""
    return where.copy().start_from("id", _sessions_of(tx, where, rows))


def _sessions_of(tx: Transaction, where: Where, rows: str) -> set[int]:
    return {key for (key,) in tx.all(f"SELECT session {rows}", **where.parameters)}


def _finishing_labels(review: Review) -> str:
    """A random sample must not omit a session because someone chose to label it."""
    if review.is_second_opinion:
        return f"{_LABELS} AND b.author = :author"
    return f"{_LABELS} AND b.drawn_from IS NOT NULL" if review.is_random else _LABELS


def _is_unfinished(review: Review) -> str:
    return "NOT " + any_row(f"SELECT 1 {_finishing_labels(review)} AND b.session = s.id")


def _holding_text(tx: Transaction, review: Review, keys: Sequence[int]) -> list[int]:
    words = review.wanted.text
    return list(search.matching(tx, keys, words) if words else keys)


def _keys(tx: Transaction, where: Where, most: int | None = None) -> list[int]:
    sql = f"SELECT s.id FROM sessions s WHERE {where}" + (f" LIMIT {most:d}" if most else "")
    return [key for (key,) in tx.all(sql, **where.parameters)]
