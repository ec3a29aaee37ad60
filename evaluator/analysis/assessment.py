"""All that several people's labels say of a score."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from ..times import format_time
from .agreement import Agreement, agreement
from .comparison import Run, count_failures
from .pass_rate import MIN_LABELS, Estimate, estimate
from .people import People, among_people, majority
from .ranks import rank_correlation


class Question(NamedTuple):
    """A label that is a number passes at `pass_mark` or above."""

    key: str
    label: str
    threshold: float
    lower_is_better: bool = False
    pass_mark: float | None = None


class Vote(NamedTuple):
    """`is_sampled` is set if its session was drawn at random from all that the sample covers."""

    session_id: str
    value: float
    is_pass_fail: bool
    is_sampled: bool


class Selection(NamedTuple):
    """The sessions in question. `by_outcome` is set if how they went chose them.

    `covered` has the start of each one that the random sample could have drawn. `skipped` has those
    that it drew and a reviewer skipped.
    """

    sessions: int
    by_outcome: bool
    covered: Mapping[str, int]
    skipped: set[str]


@dataclass(frozen=True)
class Covered:
    """The sessions that the pass rate is of, with the first and last of their starts."""

    sessions: int
    first_started_at: str
    last_started_at: str


@dataclass(frozen=True)
class Assessment:
    """Counts are of sessions. Only `people` and `correlation` can do without a pass mark."""

    sessions: int
    labelled: int
    failed: int
    tied: int
    sampled: int
    skipped: int
    needs_pass_mark: bool
    cautions: list[str]
    agreement: Agreement | None
    correlation: float | None
    people: People
    estimate: Estimate | None
    covered: Covered | None

    @property
    def labels_needed(self) -> int:
        return max(MIN_LABELS - self.sampled, 0)


def assess(question: Question, selection: Selection, run: Run, votes: Sequence[Vote]) -> Assessment:
    """`run` has the results of those selected sessions that have one."""
    key, mark = question.key, question.pass_mark
    scores = {name: it.scores[key] for name, it in run.items() if key in it.scores}
    numbers = _by_session(it for it in votes if not it.is_pass_fail)
    rated = [name for name in numbers if name in scores]
    # Without a mark, 1 and 0 are taken for pass and fail, as they are in a file of labels.
    needs_mark = mark is None and any(it.value not in (0, 1) for it in votes)
    if mark is not None:
        votes = [
            it if it.is_pass_fail else it._replace(value=float(it.value >= mark)) for it in votes
        ]
    given, sample = _by_session(votes), _by_session(it for it in votes if it.is_sampled)
    verdicts = {} if needs_mark else _verdicts(given)
    decided = {name: it == 1 for name, it in verdicts.items() if it in (0, 1)}
    found = None
    if not scores.keys().isdisjoint(decided):
        found = agreement(scores, decided, question.threshold, question.lower_is_better)
    counted = given if found is None else decided
    covered, skipped = selection.covered, selection.skipped - sample.keys()
    in_span = {name: it for name, it in scores.items() if name in covered}
    rate = None if needs_mark else estimate(in_span, _verdicts(sample), len(covered), skipped)
    return Assessment(
        sessions=selection.sessions,
        labelled=len(given),
        failed=count_failures({name: run[name] for name in counted if name in run}, [key])[key],
        tied=len(verdicts) - len(decided),
        sampled=len(sample),
        skipped=len(skipped),
        needs_pass_mark=needs_mark,
        cautions=list(_cautions(selection, len(skipped))) if rate else [],
        agreement=found,
        correlation=rank_correlation(
            [scores[name] for name in rated], [fmean(numbers[name]) for name in rated]
        ),
        people=among_people((numbers if needs_mark else given).values()),
        estimate=rate,
        covered=_covered(covered) if rate else None,
    )


def _covered(starts: Mapping[str, int]) -> Covered:
    first, last = min(starts.values()), max(starts.values())
    return Covered(len(starts), format_time(first), format_time(last))


def _cautions(selection: Selection, skipped: int) -> Iterator[str]:
    if selection.by_outcome:
        yield "A filter chose these sessions by how they went, so this is not the agent's rate."
    if left_out := selection.sessions - len(selection.covered):
        yield (
            f"It leaves out {left_out:,} of the {selection.sessions:,} selected sessions, which are"
            " outside the time that the sample covers, or were stored after it was drawn."
        )
    if skipped:
        yield (
            f"Reviewers skipped {skipped:,} of the sessions that were drawn."
            " The interval is wider, to allow for any verdict on those."
        )


def _by_session(votes: Iterable[Vote]) -> dict[str, list[float]]:
    values: dict[str, list[float]] = {}
    for vote in votes:
        values.setdefault(vote.session_id, []).append(vote.value)
    return values


def _verdicts(given: Mapping[str, list[float]]) -> dict[str, float]:
    return {name: majority(values) for name, values in given.items()}
