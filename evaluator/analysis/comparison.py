"""Whether a candidate scores worse than a baseline by more than chance explains.

The 5% of false alarms is shared out: half to the means and half to failures and coverage, and each
half evenly among the keys (Bonferroni). So with one key the interval is the usual 95% one.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ..text import format_score
from .distributions import fisher_lower, t_critical
from .summary import mean

FALSE_ALARMS = 0.05
MIN_SESSIONS = 10
COLLAPSE = 0.75  # Coverage under this share of the baseline's has collapsed.

REGRESSED, FAILING, COLLAPSED = "regressed", "fails more often", "coverage collapsed"
IMPROVED, UNCHANGED, NEW, TOO_FEW = "improved", "no clear change", "new", "too little data"
ALARMS = (REGRESSED, FAILING, COLLAPSED)


class Trait(NamedTuple):
    """Something that a session has, and that may be a cause: see `causes`."""

    facet: str
    value: str


@dataclass(frozen=True, slots=True)
class Outcome:
    """One session's result. `errors` has the keys whose scorer failed; `lost` means all did."""

    scores: Mapping[str, float] = field(default_factory=dict)
    errors: Collection[str] = ()
    lost: bool = False
    traits: Collection[Trait] = ()


Run = Mapping[str, Outcome]  # The keys are session ids.


@dataclass(frozen=True)
class Side:
    count: int
    failed: int
    coverage: float
    mean: float | None

    def __str__(self) -> str:
        failed = f", {self.failed:,} failed" if self.failed else ""
        return f"{format_score(self.mean, 3)} (n={self.count:,}, {self.coverage:.0%}{failed})"


@dataclass(frozen=True)
class Change:
    """`paired` is how many shared sessions the change is measured on; 0 if it is not paired."""

    key: str
    verdict: str
    baseline: Side
    candidate: Side
    paired: int
    change: float | None
    interval: tuple[float, float] | None
    confidence: float

    def cells(self) -> list[str]:
        """The figures as a table shows them, under `headings`."""

        def signed(value: float | None) -> str:
            return "-" if value is None else f"{round(value, 3) + 0:+,.3f}"

        interval = " to ".join(map(signed, self.interval)) if self.interval else "-"
        pairs = f"{self.paired:,}" if self.paired else "-"
        return [str(self.baseline), str(self.candidate), signed(self.change), interval, pairs]

    def headings(self) -> list[str]:
        return [
            "baseline",
            "candidate",
            "change",
            f"{self.confidence * 100:.4g}% interval",
            "pairs",
        ]


def compare(
    baseline: Run, candidate: Run, lower_is_better: Collection[str] = (), only: Collection[str] = ()
) -> list[Change]:
    """Coverage counts only for the keys in `only`, since a mend can make a score apply less."""
    before, after = _by_key(baseline), _by_key(candidate)
    keys = sorted(only or keys_of(baseline) | keys_of(candidate))
    failed_before, failed_after = count_failures(baseline, keys), count_failures(candidate, keys)
    tail = FALSE_ALARMS / max(sum(key in before for key in keys), 1)
    count_tail = FALSE_ALARMS / 2 / max(len(keys), 1) / (2 if only else 1)
    changes = []
    for key in keys:
        old, new = before.get(key, {}), after.get(key, {})
        was = _side(old, failed_before[key], len(baseline))
        now = _side(new, failed_after[key], len(candidate))
        paired, change, interval = _difference(old, new, tail)
        if fisher_lower(was.failed, len(baseline), now.failed, len(candidate)) < count_tail:
            verdict = FAILING
        elif not old:
            verdict = NEW if new else TOO_FEW
        elif (
            only
            and now.coverage < COLLAPSE * was.coverage
            and fisher_lower(now.count, len(candidate), was.count, len(baseline)) < count_tail
        ):
            verdict = COLLAPSED
        elif interval is None:
            verdict = TOO_FEW
        elif interval[0] <= 0 <= interval[1]:
            verdict = UNCHANGED
        else:
            verdict = REGRESSED if (interval[0] > 0) == (key in lower_is_better) else IMPROVED
        changes.append(Change(key, verdict, was, now, paired, change, interval, 1 - tail))
    return changes


@lru_cache(maxsize=1024)
def result_traits(agent: str | None, environment: str | None, version: str | None) -> list[Trait]:
    """The traits that a result names itself."""
    named = {"agent": agent, "environment": environment, "version": version}
    return [Trait(facet, value) for facet, value in named.items() if value]


def by_task(run: Run, task_of: Callable[[str], str]) -> Run:
    """One outcome for each task, with the means of its sessions' scores.

    A scorer failed on a task if it did on any of its sessions.
    """
    groups: dict[str, dict[str, Outcome]] = {}
    for name, outcome in run.items():
        groups.setdefault(task_of(name), {})[name] = outcome
    return {
        task: Outcome(
            {key: mean([*values.values()]) for key, values in _by_key(group).items()},
            {key for it in group.values() for key in it.errors},
            any(it.lost for it in group.values()),
        )
        for task, group in groups.items()
    }


def extremes(runs: Iterable[Run], lower_is_better: Collection[str]) -> tuple[Outcome, Outcome]:
    """The best and the worst outcome to expect. Each key spans 0, 1 and every score it has had."""
    spans: dict[str, list[float]] = {}
    for run in runs:
        for key, scores in _by_key(run).items():
            values = [*spans.get(key, (0, 1)), *scores.values()]
            spans[key] = sorted((min(values), max(values)), reverse=key not in lower_is_better)
    best = {key: span[0] for key, span in spans.items()}
    worst = {key: span[1] for key, span in spans.items()}
    return Outcome(best), Outcome(worst)


def keys_of(run: Run) -> set[str]:
    return {key for outcome in run.values() for key in (*outcome.scores, *outcome.errors)}


def count_failures(run: Run, keys: Collection[str]) -> dict[str, int]:
    """On how many sessions each key's scorer failed."""
    lost = sum(outcome.lost for outcome in run.values())
    errors = Counter(key for outcome in run.values() if not outcome.lost for key in outcome.errors)
    return {key: lost + errors[key] for key in keys}


def _by_key(run: Run) -> dict[str, dict[str, float]]:
    by_key: dict[str, dict[str, float]] = {}
    for session_id, outcome in run.items():
        for key, value in outcome.scores.items():
            by_key.setdefault(key, {})[session_id] = value
    return by_key


def _side(scores: dict[str, float], failed: int, sessions: int) -> Side:
    values = list(scores.values())
    return Side(
        len(values), failed, len(values) / max(sessions, 1), mean(values) if values else None
    )


def _difference(
    old: dict[str, float], new: dict[str, float], tail: float
) -> tuple[int, float | None, tuple[float, float] | None]:
    if not (old and new):
        return 0, None, None
    # Scaled exactly, by a power of two, so that no square overflows.
    scale = 2.0 ** (math.frexp(max(map(abs, (*old.values(), *new.values()))))[1] - 1)
    shifts = [new[name] / scale - old[name] / scale for name in old if name in new]
    if len(shifts) >= max(MIN_SESSIONS, len(old) / 2, len(new) / 2):
        change = mean(shifts)
        margin = t_critical(tail, len(shifts) - 1) * math.sqrt(_variance(shifts) / len(shifts))
    else:
        before, after = ([value / scale for value in side.values()] for side in (old, new))
        shifts, change = [], mean(after) - mean(before)
        if min(len(before), len(after)) < MIN_SESSIONS:
            return 0, _unscale(change, scale), None
        margin = _unpaired_margin(before, after, tail)
    margin = max(margin, 1e-12)  # Less is rounding, not change.
    interval = _unscale(change - margin, scale), _unscale(change + margin, scale)
    return len(shifts), _unscale(change, scale), interval


def _unpaired_margin(before: list[float], after: list[float], tail: float) -> float:
    """The wider of Welch's margin and Student's.

    Welch's alone trusts a small baseline that happens to be all passes, and then fires falsely.
    """
    n, m = len(before), len(after)
    a, b = _variance(before) / n, _variance(after) / m
    if a + b < 1e-100:
        return 0
    welch = t_critical(tail, (a + b) ** 2 / (a**2 / (n - 1) + b**2 / (m - 1))) * math.sqrt(a + b)
    pooled = (a * n * (n - 1) + b * m * (m - 1)) / (n + m - 2)
    return max(welch, t_critical(tail, n + m - 2) * math.sqrt(pooled * (1 / n + 1 / m)))


def _variance(values: Sequence[float]) -> float:
    centre = mean(values)
    return math.fsum((value - centre) ** 2 for value in values) / (len(values) - 1)


def _unscale(value: float, scale: float) -> float:
    return max(-1e308, min(value * scale, 1e308))
