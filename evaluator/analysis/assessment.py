"""All that several people's labels say of a score, with the words that explain it."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from ..text import plural
from .agreement import Agreement, agreement
from .comparison import Run, count_failures
from .pass_rate import MIN_LABELS, Estimate, estimate, is_bunched
from .people import People, among_people, majority
from .ranks import rank_correlation

FITTED = "It is fitted to these labels, so expect less of it on new sessions."
COMBINED = (
    "A session's label is that of most people."
    " A tie is left out of the agreement, and is half a pass in the pass rate."
)
HOW_TO_SAMPLE = (
    "They come from Review, with no filter on outcomes and none narrower than this one,"
    " or from labels --import with --random."
)


class Question(NamedTuple):
    """A label that is a number passes at `pass_mark` or above."""

    key: str
    label: str
    threshold: float
    lower_is_better: bool = False
    pass_mark: float | None = None


class Vote(NamedTuple):
    """`is_sampled` if its session was drawn at random from all those in question."""

    session_id: str
    value: float
    is_pass_fail: bool
    is_sampled: bool


class Selection(NamedTuple):
    """The sessions in question, in order of start. `by_outcome` if how they went chose them."""

    session_ids: Sequence[str]
    by_outcome: bool = False


@dataclass(frozen=True)
class Assessment:
    """Counts are of sessions. Only `people` and `correlation` can do without a pass mark."""

    sessions: int
    labelled: int
    failed: int
    tied: int
    sampled: int
    needs_pass_mark: bool
    cautions: list[str]
    agreement: Agreement | None
    correlation: float | None
    people: People
    estimate: Estimate | None

    @property
    def labels_needed(self) -> int:
        return max(MIN_LABELS - self.sampled, 0)

    def about_estimate(self) -> str:
        """What it rests on, or what it lacks."""
        if self.estimate is None:
            return (
                f"It needs {plural(self.labels_needed, 'more random label')}:"
                f" there are {self.sampled:,} among {plural(self.sessions, 'session')}."
                f" {HOW_TO_SAMPLE}"
            )
        return f"From {self.sessions:,} sessions, {self.sampled:,} of them labelled at random."

    def about_people(self) -> str:
        if not self.people.shared:
            return "No session has labels from two people."
        return (
            f"They gave the same label on {self.people.unanimous:,} of the"
            f" {plural(self.people.shared, 'session')} that two or more labelled."
        )

    def why_no_agreement(self) -> str:
        if self.tied == self.labelled:
            return "The people are tied on every labelled session."
        failures = f" Its scorer failed on {self.failed:,} of them." if self.failed else ""
        return f"No session that is labelled pass or fail has this score.{failures}"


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
    sessions = len(selection.session_ids)
    rate = None if needs_mark else estimate(scores, _verdicts(sample), sessions)
    return Assessment(
        sessions=sessions,
        labelled=len(given),
        failed=count_failures({name: run[name] for name in counted if name in run}, [key])[key],
        tied=len(verdicts) - len(decided),
        sampled=len(sample),
        needs_pass_mark=needs_mark,
        cautions=list(_cautions(selection, sample)) if rate else [],
        agreement=found,
        correlation=rank_correlation(
            [scores[name] for name in rated], [fmean(numbers[name]) for name in rated]
        ),
        people=among_people((numbers if needs_mark else given).values()),
        estimate=rate,
    )


def _cautions(selection: Selection, sample: Collection[str]) -> Iterator[str]:
    if selection.by_outcome:
        yield "A filter chose these sessions by how they went, so this is not the agent's rate."
    places = [n for n, name in enumerate(selection.session_ids) if name in sample]
    total, spanned = len(selection.session_ids), places[-1] - places[0] + 1
    if is_bunched(len(sample), spanned / total):
        yield (
            f"{total - spanned:,} of the sessions started before or after all the random labels'"
            " sessions, so the interval may not hold. Label more, or narrow the time range."
        )


def _by_session(votes: Iterable[Vote]) -> dict[str, list[float]]:
    values: dict[str, list[float]] = {}
    for vote in votes:
        values.setdefault(vote.session_id, []).append(vote.value)
    return values


def _verdicts(given: Mapping[str, list[float]]) -> dict[str, float]:
    return {name: majority(values) for name, values in given.items()}
