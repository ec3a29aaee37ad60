"""An assessment in words, which the `agreement` command and the Agreement page both show."""

from typing import NamedTuple

from ..text import plural
from ..times import clock
from .agreement import BestThreshold
from .assessment import Assessment

FITTED = "It is fitted to these labels, so expect less of it on new sessions."


class Finding(NamedTuple):
    """`name` fits a terminal's column, and `title` heads a card. An undefined figure is None."""

    name: str
    title: str
    figure: str | None
    beside: str
    notes: list[str]


def pass_rate(found: Assessment) -> Finding:
    if not (found.estimate and found.covered):
        needs = (
            f"It needs {plural(found.labels_needed, 'more random label')}: there are"
            f" {found.sampled:,} from one span of time, among {plural(found.sessions, 'session')}."
            " They come from Review, with no filter on outcomes and none narrower than this one,"
            " or from labels --import with --random."
        )
        return Finding("pass rate", "True pass rate", "unknown", "", [needs])
    it, covered = found.estimate, found.covered
    starts = covered.first_started_at, covered.last_started_at
    first, last = (clock(at, seconds=False) for at in starts)
    notes = [
        f"From {covered.sessions:,} sessions, {found.sampled:,} of them labelled at random."
        f" They started from {first} to {last} UTC.",
        "The labels correct the score's bias, and the scores narrow the interval.",
    ]
    interval = f"95% interval {it.low:.1%} to {it.high:.1%}"
    return Finding("pass rate", "True pass rate", f"{it.rate:.1%}", interval, notes)


def people(found: Assessment) -> Finding:
    it = found.people
    notes = [
        f"They gave the same label on {it.unanimous:,} of the {plural(it.shared, 'session')}"
        " that two or more labelled."
        if it.shared
        else "No session has labels from two people."
    ]
    if it.unanimous < it.shared and not found.needs_pass_mark:
        notes.append(
            f"They are tied on {plural(found.tied, 'session')}. A session's label is that of most"
            " people. A tie is left out of the agreement, and is half a pass in the pass rate."
        )
    alpha = None if it.alpha is None else f"{it.alpha:.3f}"
    return Finding("people", "People with each other", alpha, "Krippendorff's alpha", notes)


def correlation(found: Assessment) -> Finding | None:
    if found.correlation is None:
        return None
    note = "Between a session's score and the mean of the numbers that people gave it."
    return Finding(
        "Spearman", "Rank correlation", f"{found.correlation:.3f}", "Spearman's rho", [note]
    )


def figures_of(best: BestThreshold) -> str:
    return f"accuracy {best.accuracy:.3f}, kappa {best.kappa:.3f}"


def why_no_agreement(found: Assessment, pass_mark: str) -> str:
    """`pass_mark` is how the reader gives one."""
    if found.needs_pass_mark:
        return f"The labels are numbers. For accuracy and a pass rate, give {pass_mark}."
    if found.tied == found.labelled:
        return "The people are tied on every labelled session."
    failures = f" Its scorer failed on {found.failed:,} of them." if found.failed else ""
    return f"No session that is labelled pass or fail has this score.{failures}"
