"""The count and mean of scores, however large they are."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import fsum

# Scores are summed at this exact power of two, so that no finite ones can overflow.
SCALE = 2.0**-32


def scaled_sum(values: Iterable[float]) -> float:
    return fsum([it * SCALE for it in values])


@dataclass(slots=True)
class Totals:
    count: int = 0
    scaled_sum: float = 0

    def add(self, count: int, scaled_sum: float) -> None:
        self.count += count
        self.scaled_sum += scaled_sum

    @property
    def mean(self) -> float:
        return self.scaled_sum / self.count / SCALE
