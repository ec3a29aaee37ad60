"""Which past days have changed, so that the sums kept for them are no longer believed.

A session belongs to the day on which it started. A day's revision is how many changes it has had
since it ended. Writers only add rows, so none waits for another, and today's sessions add none.
"""

from collections.abc import Iterable

from ..db import Transaction
from ..times import DAY

_COLUMNS = "org, day, changes"


def mark(tx: Transaction, starts: Iterable[tuple[str, int]]) -> None:
    """Note a change to sessions, given each one's organization and start."""
    days = {(org, at // DAY, 1) for org, at in starts if at // DAY < tx.now // DAY}
    tx.insert("day_changes", _COLUMNS, list(days))


def forget(tx: Transaction, org: str, starts: list[int]) -> None:
    """Note that sessions are being removed, and delete the sums that hold a trace of them."""
    take_turn(tx, org)
    mark(tx, ((org, at) for at in starts))
    days = list({at // DAY for at in starts})
    tx.run("DELETE FROM sums WHERE org = :org AND day IN :days", org=org, days=days)


def take_turn(tx: Transaction, org: str) -> None:
    """One transaction at a time writes an organization's sums."""
    tx.exclude(f"sums {org}")


def of_days(tx: Transaction, org: str, first: int, last: int) -> dict[int, int]:
    """A day that is left out has revision 0."""
    sql = (
        "SELECT day, SUM(changes) FROM day_changes"
        " WHERE org = :org AND day BETWEEN :first AND :last GROUP BY day"
    )
    return {day: int(count) for day, count in tx.all(sql, org=org, first=first, last=last)}


def compact(tx: Transaction, org: str, day: int) -> int:
    """Merge a day's rows into one, and return its revision. The caller has taken its turn."""
    sql = "SELECT id, changes FROM day_changes WHERE org = :org AND day = :day"
    changes: dict[int, int] = dict(tx.all(sql, org=org, day=day))
    revision = sum(changes.values())
    if len(changes) > 1:
        tx.run_each("DELETE FROM day_changes WHERE id = :id", ({"id": it} for it in changes))
        tx.insert("day_changes", _COLUMNS, [(org, day, revision)])
    return revision
