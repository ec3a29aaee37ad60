"""The count, mean and exact median of one key's scores, in one scan and a short walk.

The scan also counts the scores on each side of a guess at the median. That gives the guess's rank,
so the median is a few steps from it along the index by value, and not half way through it all.
"""

from dataclasses import dataclass

from ...analysis.summary import percentile
from ...db import Transaction
from ..where import Where

# Scores are summed at this exact power of two, so that no finite ones can overflow.
_SCALE = 2.0**-32
# Fetching a score costs about as much as stepping over this many in an index.
_FETCH_COST = 8

TOTALS = (
    f"COUNT(*), SUM(c.value * {_SCALE!r}), COUNT(CASE WHEN c.value < :guess THEN 1 END),"
    " COUNT(CASE WHEN c.value > :guess THEN 1 END)"
)


@dataclass(slots=True)
class Totals:
    """What `TOTALS` selects from `scores c`."""

    count: int = 0
    scaled_sum: float = 0
    below: int = 0
    above: int = 0

    def add(self, count: int, scaled_sum: float, below: int, above: int) -> None:
        self.count += count
        self.scaled_sum += scaled_sum
        self.below += below
        self.above += above

    @property
    def mean(self) -> float:
        return self.scaled_sum / self.count / _SCALE

    def median(self, tx: Transaction, where: Where, guess: float) -> float:
        """`where` selects the scores that were counted."""

        def at(rank: int) -> float:
            if rank < self.below:
                side, way, steps = "<", "DESC", self.below - 1 - rank
            elif rank >= self.count - self.above:
                side, way, steps = ">", "ASC", rank - (self.count - self.above)
            else:
                return guess
            sql = (
                f"SELECT c.value FROM scores c WHERE {where} AND c.value {side} :guess"
                f" ORDER BY c.value {way} LIMIT 1 OFFSET {steps:d}"
            )
            return float(tx.all(sql, guess=guess, **where.parameters)[0][0])

        middle = sorted({(self.count - 1) // 2, self.count // 2})
        return percentile([at(rank) for rank in middle], 0.5)


def guess_median(tx: Transaction, org: str, key: str) -> float:
    """That of the newest few. A poor guess costs only time."""
    sql = "SELECT value FROM scores WHERE org = :org AND key = :key ORDER BY hour DESC LIMIT 201"
    values = sorted(value for (value,) in tx.all(sql, org=org, key=key))
    return float(values[len(values) // 2]) if values else 0.0


def is_narrow(tx: Transaction, count: int) -> bool:
    """Whether `count` results are better fetched than found by a scan of a whole index."""
    sql = "SELECT (SELECT MAX(id) FROM evaluations) - (SELECT MIN(id) FROM evaluations)"
    return count < 1000 or bool(count * _FETCH_COST < tx.all(sql)[0][0])
