"""Hand sessions to reviewers in random order, and take their answers.

A turn is one session put before one reviewer. It claims the session until it is answered or its
time is up. An answer names its turn, so it can only label a session that was shown.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..db import Database, Transaction, chunks
from ..db.transaction import LIST_SIZE
from ..times import MINUTE
from . import labels, search
from .conditions import SESSIONS
from .filters import Filter
from .sampling import is_sample_of, population
from .selection import matching
from .where import Where, any_row

CLAIM_LASTS = 15 * MINUTE
MAX_COUNTED = 1000
_PROBES = 100

_ID_RANGE = "SELECT (SELECT MIN(id) FROM sessions), (SELECT MAX(id) FROM sessions)"
_LABELS = "SELECT 1 FROM labels b WHERE b.session = s.id AND b.name = :name"
_LABELLED = "SELECT b.session FROM labels b WHERE b.org = :org AND b.name = :name"
_SKIPS = "SELECT session FROM turns WHERE review = :review AND answer = 'skip'"
_TURNS = "SELECT 1 FROM turns t WHERE t.session = s.id AND t.name = :name"
_SKIPPED = f"{_TURNS} AND t.reviewer = :reviewer AND t.answer = 'skip'"
_CLAIMED = f"{_TURNS} AND t.reviewer <> :reviewer AND t.claimed_until > :now"


@dataclass(frozen=True)
class Review:
    """`reviewer` tells apart people who share an author's name, and `id` the reviews of each."""

    id: str
    reviewer: str
    author: str
    name: str
    wanted: Filter
    is_second_opinion: bool = False

    @property
    def drawn_from(self) -> str | None:
        """None unless its labels are a random sample."""
        return None if self.is_second_opinion else population(self.wanted)


class Turn(NamedTuple):
    id: int
    session: int
    session_id: str
    answer: str | None


class Progress(NamedTuple):
    """`left` stops counting above MAX_COUNTED, and takes no account of a search for text."""

    done: int
    left: int
    skipped: int


def current(db: Database, review: Review) -> Turn | None:
    """The turn that is open, with its claim renewed, or else a new one."""
    if turn := _take(db, review, None):
        return turn
    while True:
        with db.read() as tx:
            keys = _draw(tx, review)
        if not keys:
            return None
        for key in keys:
            if turn := _take(db, review, key):
                return turn


def find(tx: Transaction, review: Review, number: int) -> Turn | None:
    return _first(tx, review, "t.id = :number", "t.id", number=number)


def before(tx: Transaction, review: Review, turn: Turn | None) -> Turn | None:
    """The answered turn to go back to, from this one or from the end."""
    test = "t.answer IS NOT NULL AND t.id < :number"
    return _first(tx, review, test, "t.id", number=turn.id if turn else 2**62)


def last_answered(tx: Transaction, review: Review) -> Turn | None:
    return _first(tx, review, "t.answer IS NOT NULL", "t.answered_at")


def answer(tx: Transaction, review: Review, turn: Turn, given: str, note: str) -> None:
    """It stands even if the claim ran out. A skip never takes a label back."""
    if given != "skip":
        labels.put(
            tx,
            review.wanted.org,
            turn.session,
            review.name,
            given == "pass",
            review.author,
            note=note,
            is_random=review.drawn_from is not None,
            drawn_from=review.drawn_from,
        )
    tx.run(
        "UPDATE turns SET answer = :given, answered_at = :now, claimed_until = 0"
        " WHERE id = :id AND (answer IS NULL OR :given <> 'skip')",
        given=given,
        now=tx.now,
        id=turn.id,
    )


def progress(tx: Transaction, review: Review) -> Progress:
    where = _selected(tx, review)
    done = _keys(tx, _only(tx, where, f"{_LABELLED} AND {_finishing(review)}"))
    where.add(f"NOT {_is_done(review)}")
    skipped = _keys(tx, _only(tx, where, _SKIPS))
    left = _keys(tx, where.add(f"NOT {any_row(_SKIPPED)}"), MAX_COUNTED + 1)
    found = sum(len(_holding_text(tx, review, batch)) for batch in chunks(done))
    return Progress(found, len(left), len(skipped))


def _take(db: Database, review: Review, key: int | None) -> Turn | None:
    """Resume the open turn, which another tab may just have made, or claim this session."""
    with db.write() as tx:
        tx.exclude(f"review {review.wanted.org} {review.name}")
        turn = _first(tx, review, "t.answer IS NULL", "t.id")
        if turn and _is_free(tx, review, turn.session):
            sql = "UPDATE turns SET claimed_until = :until WHERE id = :id AND answer IS NULL"
            tx.run(sql, until=tx.now + CLAIM_LASTS, id=turn.id)
            return turn
        # The lock keeps a turn from landing on a session that is being erased.
        if key is None or not tx.all("SELECT 1 FROM sessions WHERE id = :key {locked}", key=key):
            return None
        if not _is_free(tx, review, key):
            _adopt(tx, review, key)
            return None
        row = (key, review.name, review.reviewer, review.id, tx.now + CLAIM_LASTS)
        tx.insert("turns", "session, name, reviewer, review, claimed_until", [row])
        return _first(tx, review, "t.answer IS NULL", "t.id")


def _adopt(tx: Transaction, review: Review, key: int) -> None:
    """Count the session's labels from narrower draws for this one, which has picked it too.

    Passing over it would leave this sample short of the sessions that those draws took.
    """
    sql = (
        "SELECT id, drawn_from FROM labels WHERE session = :key AND name = :name AND is_random = 1"
    )
    for number, drawn_from in tx.all(sql, key=key, name=review.name):
        if review.drawn_from and not is_sample_of(drawn_from, review.wanted):
            update = "UPDATE labels SET drawn_from = :lines WHERE id = :id"
            tx.run(update, lines=f"{drawn_from}\n{review.drawn_from}", id=number)


def _draw(tx: Transaction, review: Review) -> list[int]:
    """Some free sessions in uniformly random order; none only if there are none."""
    where = _selected(tx, review)
    is_done = _is_done(review)
    if review.drawn_from:
        sql = (
            "SELECT DISTINCT drawn_from FROM labels"
            " WHERE org = :org AND name = :name AND drawn_from IS NOT NULL"
        )
        draws = [it for (it,) in tx.all(sql, **where.parameters) if is_sample_of(it, review.wanted)]
        covers = f"COALESCE(b.drawn_from, '') IN {where.bind(['', *draws])}"
        is_done = any_row(f"{_LABELS} AND b.is_random = 1 AND {covers}")
    for batch in _shuffled(tx, where.add(_free(is_done))):
        if found := _holding_text(tx, review, batch):
            return random.sample(found, len(found))
    return []


def _shuffled(tx: Transaction, where: Where) -> Iterator[Sequence[int]]:
    """Batches of matching keys. Where there are many, guessing is quicker than listing them."""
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
    """The sessions under review, apart from a search for text, which waits for the draw."""
    where = _bound(tx, review, matching(tx, SESSIONS, replace(review.wanted, text="")))
    if review.is_second_opinion:
        return _only(tx, where, f"{_LABELLED} AND b.author <> :author")
    return where


def _bound(tx: Transaction, review: Review, where: Where) -> Where:
    where.parameters.update(
        review=review.id,
        name=review.name,
        author=review.author,
        reviewer=review.reviewer,
        now=tx.now,
    )
    return where


def _only(tx: Transaction, where: Where, members: str) -> Where:
    """Labels and skips are few beside sessions, so the query starts from them."""
    return where.copy().start_from("id", {key for (key,) in tx.all(members, **where.parameters)})


def _finishing(review: Review) -> str:
    """The labels that make a session done. A sample must not omit what someone chose to label."""
    if review.is_second_opinion:
        return "b.author = :author"
    return "b.is_random = 1" if review.drawn_from else "1 = 1"


def _is_done(review: Review) -> str:
    return any_row(f"{_LABELS} AND {_finishing(review)}")


def _free(is_done: str) -> str:
    return f"NOT {is_done} AND NOT {any_row(_SKIPPED)} AND NOT {any_row(_CLAIMED)}"


def _is_free(tx: Transaction, review: Review, key: int) -> bool:
    where = _bound(tx, review, Where(SESSIONS, review.wanted.org)).start_from("id", [key])
    return bool(_keys(tx, where.add(_free(_is_done(review)))))


def _holding_text(tx: Transaction, review: Review, keys: Sequence[int]) -> list[int]:
    words = review.wanted.text
    return list(search.matching(tx, keys, words) if words and keys else keys)


def _keys(tx: Transaction, where: Where, most: int | None = None) -> list[int]:
    sql = f"SELECT s.id FROM sessions s WHERE {where}" + (f" LIMIT {most:d}" if most else "")
    return [key for (key,) in tx.all(sql, **where.parameters)]


def _first(tx: Transaction, review: Review, test: str, by: str, **values: int) -> Turn | None:
    sql = (
        "SELECT t.id, t.session, s.session_id, t.answer FROM turns t"
        f" JOIN sessions s ON s.id = t.session WHERE t.review = :review AND {test}"
        f" ORDER BY {by} DESC, t.id DESC LIMIT 1"
    )
    return next((Turn(*row) for row in tx.all(sql, review=review.id, **values)), None)
