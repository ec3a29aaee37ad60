"""Hand sessions to reviewers, and take their answers.

A turn is one session put before one reviewer. It claims the session until it is answered or its
time is up. An answer names its turn, so it can only label a session that was shown.

In a random sample, a turn records the population that its session was drawn from. A population is
kept for a while as new sessions arrive, since an estimate needs many labels from the same one.
"""

from typing import NamedTuple

from ..db import Database, Transaction
from ..jsontext import dumps
from ..times import HOUR, MINUTE
from . import labels, review_pool, sampling
from .review_pool import Pick, Review
from .sampling import Population

CLAIM_LASTS = 15 * MINUTE
POPULATION_LASTS = 2 * HOUR

_COLUMNS = "session, name, reviewer, review, population, claimed_until"


class Turn(NamedTuple):
    id: int
    session: int
    session_id: str
    answer: str | None
    population: Population | None


def current(db: Database, review: Review) -> Turn | None:
    """Resume the open turn and renew its claim, or else begin a new one."""
    with db.write() as tx:
        turn = _resume(tx, review)
    while turn is None:
        with db.read() as tx:
            population, picked = _draw(tx, review)
        with db.write() as tx:
            # Another tab may have made a turn meanwhile, or another reviewer taken the session.
            turn = _resume(tx, review) or _begin(tx, review, population, picked)
        if picked.key is None:
            break
    return turn


def find(tx: Transaction, review: Review, number: int) -> Turn | None:
    return _newest(tx, review, "t.id = :number", number=number)


def before(tx: Transaction, review: Review, turn: Turn | None) -> Turn | None:
    """Find the answered turn to go back to, from this one or from the end."""
    test = "t.answer IS NOT NULL AND t.id < :number"
    return _newest(tx, review, test, number=turn.id if turn else 2**62)


def last_answered(tx: Transaction, review: Review) -> Turn | None:
    return _newest(tx, review, "t.answer IS NOT NULL", by="t.answered_at")


def answer(tx: Transaction, review: Review, turn: Turn, given: str, note: str) -> None:
    """The answer stands even if the claim ran out. A skip never takes a label back."""
    if given != "skip":
        org, name, author = review.wanted.org, review.name, review.author
        labels.put(tx, org, turn.session, name, given == "pass", author, note=note)
        if turn.population:
            sampling.record(tx, turn.population, name, {(turn.session, author)})
    tx.run(
        "UPDATE turns SET answer = :given, answered_at = :now, claimed_until = 0"
        " WHERE id = :id AND (answer IS NULL OR :given <> 'skip')",
        given=given,
        now=tx.now,
        id=turn.id,
    )


def skips(tx: Transaction, org: str, name: str) -> list[tuple[int, Population]]:
    """List the sessions that were drawn at random and skipped, with what each was drawn from."""
    sql = (
        "SELECT t.session, t.population FROM turns t CROSS JOIN sessions s"
        " WHERE s.id = t.session AND s.org = :org AND t.name = :name AND t.answer = 'skip'"
    )
    rows = tx.all(sql, org=org, name=name)
    return [(key, drawn) for key, text in rows if (drawn := _population_in(text))]


def _resume(tx: Transaction, review: Review) -> Turn | None:
    """This also keeps other reviewers waiting for the rest of the transaction."""
    tx.exclude(f"review {review.wanted.org} {review.name}")
    turn = _newest(tx, review, "t.answer IS NULL")
    if turn is None or not review_pool.is_free(tx, review, turn.session):
        return None
    sql = "UPDATE turns SET claimed_until = :until WHERE id = :id AND answer IS NULL"
    tx.run(sql, until=tx.now + CLAIM_LASTS, id=turn.id)
    return turn


def _draw(tx: Transaction, review: Review) -> tuple[Population | None, Pick]:
    """Draw from the review's last population, unless that is too old or has no session left."""
    sql = "SELECT population FROM turns WHERE review = :review ORDER BY id DESC LIMIT 1"
    for (text,) in tx.all(sql, review=review.id):
        if (last := _population_in(text)) and tx.now < last.fixed_at + POPULATION_LASTS:
            picked = review_pool.pick(tx, review, last)
            if picked.key is not None:
                return last, picked
    fresh = sampling.population(tx, review.wanted) if review.is_random else None
    return fresh, review_pool.pick(tx, review, fresh)


def _begin(
    tx: Transaction, review: Review, population: Population | None, picked: Pick
) -> Turn | None:
    if population:  # Leaving these out would make the sample short of what earlier samples took.
        sampling.record(tx, population, review.name, picked.labelled)
        _repeat_skips(tx, review, population, picked.skipped)
    # The lock keeps a turn from landing on a session that is being erased.
    lock, key = "SELECT 1 FROM sessions WHERE id = :key {locked}", picked.key
    if key is None or not (tx.all(lock, key=key) and review_pool.is_free(tx, review, key)):
        return None
    row = (key, review.name, review.reviewer, review.id, population and dumps(population))
    tx.insert("turns", _COLUMNS, [(*row, tx.now + CLAIM_LASTS)])
    return _newest(tx, review, "t.answer IS NULL")


def _repeat_skips(tx: Transaction, review: Review, population: Population, keys: set[int]) -> None:
    """The new turns have no reviewer, so that nobody goes back to them."""
    earlier = skips(tx, review.wanted.org, review.name)
    counted = {key for key, drawn in earlier if drawn.covers(population)}
    sql = (
        f"INSERT INTO turns ({_COLUMNS}, answer)"
        " SELECT id, :name, '', :review, :drawn, 0, 'skip' FROM sessions WHERE id = :key {locked}"
    )
    for key in sorted(keys - counted):
        tx.run(sql, key=key, name=review.name, review=review.id, drawn=dumps(population))


def _newest(
    tx: Transaction, review: Review, test: str, by: str = "t.id", **values: int
) -> Turn | None:
    sql = (
        "SELECT t.id, t.session, s.session_id, t.answer, t.population FROM turns t"
        " JOIN sessions s ON s.id = t.session WHERE t.review = :review AND t.reviewer = :reviewer"
        f" AND {test} ORDER BY {by} DESC, t.id DESC LIMIT 1"
    )
    rows = tx.all(sql, review=review.id, reviewer=review.reviewer, **values)
    return next((Turn._make((*row, _population_in(text))) for *row, text in rows), None)


def _population_in(text: str | None) -> Population | None:
    return next(iter(sampling.read(text)), None)
