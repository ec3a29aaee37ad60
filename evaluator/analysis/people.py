"""What several people's labels of one session come to, and how well the people agree."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from statistics import fmean

Votes = Collection[float]


@dataclass(frozen=True)
class People:
    """The figures cover the `shared` sessions, which have two labels or more."""

    shared: int
    unanimous: int
    alpha: float | None


def majority(votes: Votes) -> float:
    """Each vote is a pass (1) or a fail (0). A tie gives a half."""
    lead = 2 * sum(votes) - len(votes)
    return 0.5 if lead == 0 else float(lead > 0)


def among_people(sessions: Iterable[Votes]) -> People:
    shared = [votes for votes in sessions if len(votes) > 1]
    return People(len(shared), sum(len(set(it)) == 1 for it in shared), _alpha(shared))


def _alpha(shared: list[Votes]) -> float | None:
    """This is Krippendorff's, on an interval scale. For pass and fail it equals the nominal one."""
    values = [it for votes in shared for it in votes]
    if len(set(values)) < 2:
        return None
    # Dividing by the largest value keeps the squares within the range of a float.
    unit = max(map(abs, values))
    return 1 - sum(_spread(votes, unit) for votes in shared) / _spread(values, unit)


def _spread(values: Votes, unit: float) -> float:
    """Multiply the sample variance by the count."""
    centre = fmean(it / unit for it in values)
    return sum((it / unit - centre) ** 2 for it in values) * len(values) / (len(values) - 1)
