"""Which sessions a change in a score comes from. These are associations, not proof.

A trait is something that a session has, such as a model or a group of errors. Its share is the
part of the change that goes away when its sessions are left out of both sides. That covers a
trait that became more common, and one whose sessions got worse.

A trait is named only if its sessions score worse than the others on their own side, which a build
number cannot show. The surest is taken, its sessions are set aside, and the search starts again,
so near-duplicates have nothing left to explain. What then remains of the change goes to the traits
that merely arrived with it.
"""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

from .comparison import FALSE_ALARMS, IMPROVED, MIN_SESSIONS, REGRESSED, Change, Run, Trait

MAX_CAUSES = 5
MAX_SESSIONS = 10_000  # A side with more sessions than this is sampled.
META = "meta."
LEADS = {
    REGRESSED: "regressed. Shares of the change:",
    IMPROVED: "improved. What held the baseline back:",
}
CAUTION = "These are associations, not proof: read the sessions."
_EXAMPLES = 5
_MIN_GROUP = 5
_MIN_SHARE = 0.15
_SURE = 2  # An effect must be this many standard errors from 0.
_SURE_ARRIVAL = 2.5  # This is higher, since only the change itself speaks for such a trait.
_NEARLY_ALL = 0.9

TraitsOf = Callable[[Collection[str]], Mapping[str, Iterable[Trait]]]


@dataclass(frozen=True)
class Cause:
    """`separates` is false for a trait that only arrived with the change."""

    facet: str
    value: str
    share: float
    sessions: list[str]
    separates: bool

    def row(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("facet", "value", "share", "sessions")}

    def phrase(self) -> str:
        only_arrived = "" if self.separates else ", which only changed at the same time"
        return describe(self.row()) + only_arrived


class _Session(NamedTuple):
    harm: float  # The score, scaled and turned so that more is worse.
    id: str
    traits: frozenset[Trait]


class _Sums(NamedTuple):
    size: int
    total: float
    squares: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "_Sums":
        return cls(len(values), sum(values), sum(it * it for it in values))

    @property
    def mean(self) -> float:
        return self.total / max(self.size, 1)

    @property
    def spread(self) -> float:
        """The sum of squares about the mean."""
        return max(self.squares - self.total * self.mean, 0)

    def without(self, part: "_Sums") -> "_Sums":
        return _Sums(self.size - part.size, self.total - part.total, self.squares - part.squares)


class _Group(NamedTuple):
    """A trait's sessions within one side. The gap is how much worse they are than the rest."""

    size: int
    part: float
    gap: float
    separation: float  # The gap, in standard errors.
    added: float  # What they add to the side's mean.
    variance: float  # This is the variance of `added`, where the group's size is chance too.


class _Side:
    def __init__(self, sessions: list[_Session]) -> None:
        self.sessions = sessions
        self.sums = _Sums.of([it.harm for it in sessions])
        self.harms: dict[Trait, list[float]] = defaultdict(list)
        for harm, _, traits in sessions:
            for trait in traits:
                self.harms[trait].append(harm)

    def without(self, trait: Trait) -> "_Side":
        return _Side([it for it in self.sessions if trait not in it.traits])

    def group(self, trait: Trait) -> _Group:
        whole, own = self.sums, _Sums.of(self.harms.get(trait, ()))
        rest, part = whole.without(own), own.size / whole.size
        if not (own.size and rest.size >= _MIN_GROUP and whole.spread > 1e-12):
            return _Group(own.size, part, 0, 0, 0, 0)
        gap, odds = own.mean - rest.mean, own.size / rest.size
        error = math.sqrt(whole.spread / own.size / rest.size)
        scatter = (own.spread + odds**2 * rest.spread) / whole.size
        variance = (scatter + part * (1 - part) * gap**2) / whole.size
        return _Group(own.size, part, gap, gap / error, part * gap, variance)

    def examples(self, trait: Trait, above: float) -> list[str]:
        bad = [it for it in self.sessions if trait in it.traits and it.harm > above]
        return [it.id for it in sorted(bad, key=lambda it: -it.harm)[:_EXAMPLES]]


def explain(
    change: Change, baseline: Run, candidate: Run, more: TraitsOf | None = None
) -> list[Cause]:
    """The causes of a clear change, best first. `more` looks up further traits by session id.

    The causes of an improvement are what held the baseline back.
    """
    if change.verdict not in (REGRESSED, IMPROVED) or not change.change:
        return []
    runs = (baseline, candidate) if change.verdict == REGRESSED else (candidate, baseline)
    scores = [
        {name: it.scores[change.key] for name, it in run.items() if change.key in it.scores}
        for run in runs
    ]
    if len(shared := scores[0].keys() & scores[1].keys()) == change.paired > 0:
        scores = [{name: it[name] for name in sorted(shared)} for it in scores]
    names = [_sample([*it]) for it in scores]
    further = more({*names[0], *names[1]}) if more else {}
    # Halving first keeps the difference of two huge scores finite.
    low, high = (pick(pick(it.values()) for it in scores) / 2 for pick in (min, max))
    span = high - low if (change.change > 0) == (change.verdict == REGRESSED) else low - high
    good, bad = (
        _Side(
            [
                _Session(
                    (values[name] / 2 - low) / (span or 1),
                    name,
                    frozenset((*run[name].traits, *further.get(name, ()))),
                )
                for name in sample
            ]
        )
        for run, values, sample in zip(runs, scores, names, strict=True)
    )
    return _search(good, bad)


def describe(cause: Mapping[str, Any]) -> str:
    """A phrase for a cause's row, such as "sessions on model `small`"."""
    facet, value = cause["facet"], cause["value"]
    if facet == "error":
        name, _, message = value.partition(": ")
        return f"sessions where `{name}` failed" + (f" with '{message}'" if message else "")
    if facet.startswith(META):
        return f"sessions where `{facet.removeprefix(META)}` is '{value}'"
    words = {
        "agent": "of agent",
        "environment": "in environment",
        "model": "on model",
        "version": "scored by evaluator version",
    }
    return f"sessions {words[facet]} `{value}`"


def _sample(names: list[str]) -> list[str]:
    """Seeded, so that answers repeat. Every nth session could miss traffic that takes turns."""
    return names if len(names) <= MAX_SESSIONS else random.Random(0).sample(names, MAX_SESSIONS)


def _search(good: _Side, bad: _Side) -> list[Cause]:
    usual = good.sums.mean
    whole = left = bad.sums.mean - usual
    causes: list[Cause] = []
    while len(causes) < MAX_CAUSES and left > _MIN_SHARE * whole > 0:
        found = _surest(good, bad, _MIN_SHARE * whole)
        if not found:
            if _differ(good.sums, bad.sums):
                causes += (
                    Cause(*it, round(min(left / whole, 1), 3), bad.examples(it, usual), False)
                    for it in _arrivals(good, bad)
                )
            break
        trait, effect = found
        effect = min(effect, left)
        causes.append(Cause(*trait, round(effect / whole, 3), bad.examples(trait, usual), True))
        good, bad, left = good.without(trait), bad.without(trait), left - effect
        if min(good.sums.size, bad.sums.size) < MIN_SESSIONS:
            break
    return causes[:MAX_CAUSES]


def _surest(good: _Side, bad: _Side, least: float) -> tuple[Trait, float] | None:
    """The trait whose effect on the change is the most standard errors from 0, and that effect."""
    traits = sorted((it for it, own in bad.harms.items() if len(own) >= _MIN_GROUP), key=_order)
    needed = -NormalDist().inv_cdf(FALSE_ALARMS / 2 / max(len(traits), 1))
    best, most = None, float(_SURE)
    for trait in traits:
        was, now = good.group(trait), bad.group(trait)
        if now.separation > needed:
            effect = now.added - was.added
            sureness = effect / math.sqrt(now.variance + was.variance)
        elif now.part >= _NEARLY_ALL and was.separation > needed:
            # It has spread to nearly all, so only the other side can show what it costs.
            effect = (now.part - was.part) * was.gap
            noise = math.sqrt(was.part * (1 - was.part) * (1 / good.sums.size + 1 / bad.sums.size))
            sureness = min(was.separation, (now.part - was.part) / noise)
        else:
            continue
        if effect >= least and sureness > most + 1e-9:
            best, most = (trait, effect), sureness
    return best


def _arrivals(good: _Side, bad: _Side) -> list[Trait]:
    """What nearly all of the worse side has, and nearly none of the better."""
    common = (it for it, own in bad.harms.items() if len(own) >= _NEARLY_ALL * bad.sums.size)
    return sorted((it for it in common if good.group(it).part <= 1 - _NEARLY_ALL), key=_order)


def _differ(good: _Sums, bad: _Sums) -> bool:
    error = math.sqrt(good.spread / good.size**2 + bad.spread / bad.size**2)
    return bad.mean - good.mean > _SURE_ARRIVAL * error


def _order(trait: Trait) -> tuple[bool, bool, Trait]:
    """Of traits that the data cannot tell apart, an error says most and metadata least."""
    return trait.facet != "error", trait.facet.startswith(META), trait
