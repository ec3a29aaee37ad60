"""`agreement` and `compare`: whether a score means something, and whether it has changed."""

import json
import sys
from dataclasses import asdict

from ..ingest.labels import read_labels
from ..ingest.results import read_results
from ..stats import comparison
from ..stats.agreement import Agreement, agreement
from ..stats.comparison import Change, Run, Side
from ..text import format_score, listing
from . import command, terminal
from .command import Arguments, Failure, Parser, UsageError
from .terminal import BOLD, DIM, GREEN, RED, Cell

TOO_LITTLE_DATA = 3
_STYLES = {comparison.REGRESSED: RED, comparison.COLLAPSED: RED, comparison.IMPROVED: GREEN}
_RESULTS = "the --json output of score or evals, or - for stdin"


def define_agreement(parser: Parser) -> None:
    parser.add_argument("results", metavar="RESULTS", help=_RESULTS)
    parser.add_argument(
        "labels", metavar="LABELS", help="CSV or JSON Lines of session_id and label"
    )
    parser.add_argument("--score", required=True, metavar="KEY")
    parser.add_argument(
        "--threshold",
        metavar="T",
        type=command.finite,
        default=0.5,
        help="a score of T or more predicts a pass (default: %(default)s)",
    )
    command.add_json_option(parser)
    command.runs(parser, report_agreement, "agreement results.json labels.csv --score helpful")


def report_agreement(arguments: Arguments) -> None:
    run, key = _read_run(arguments.results), arguments.score
    _require_keys([key], run)
    written = _read(arguments.labels)
    try:
        labels = read_labels(written.decode(json.detect_encoding(written)), arguments.labels)
    except UnicodeError:
        raise UsageError(f"{arguments.labels}: not UTF-8; save it as CSV UTF-8") from None
    except ValueError as error:
        raise UsageError(str(error)) from None
    scores = {session_id: scores[key] for session_id, scores in run.items() if key in scores}
    if scores.keys().isdisjoint(labels):
        raise Failure(
            f"no labelled session has a {key} score: the labels have ids such as "
            f"{next(iter(labels))!r}, and the results such as {next(iter(scores))!r}"
        )
    found = agreement(scores, labels, arguments.threshold)
    if arguments.json:
        terminal.print_json({"score": key, "threshold": arguments.threshold, **asdict(found)})
    else:
        _print_agreement(found, f"{key} >= {arguments.threshold:g}")


def _print_agreement(found: Agreement, rule: str) -> None:
    terminal.say((rule, BOLD), " against the labels")
    terminal.say(
        f"coverage  {found.coverage:.1%} ({found.scored:,} of {found.labelled:,} labelled)"
    )
    for name, value in (("accuracy", found.accuracy), ("kappa", found.kappa), ("AUC", found.auc)):
        shown = "undefined: the labels are all alike" if value is None else f"{value:.3f}"
        terminal.say(f"{name:<10}{shown}")
    tp, fp, fn, tn = (f"{count:,}" for count in found.confusion.values())
    terminal.say()
    matrix = [["scored pass", tp, fp], ["scored fail", fn, tn]]
    terminal.table(["", "labelled pass", "labelled fail"], matrix, right=(1, 2))
    if found.disagreements:
        rows = [
            [it.session_id, format_score(it.score), "pass" if it.label else "fail"]
            for it in found.disagreements
        ]
        terminal.say()
        terminal.table(["disagrees", "score", "label"], rows, right=[1])


def define_compare(parser: Parser) -> None:
    parser.add_argument("baseline", metavar="BASELINE", help=_RESULTS)
    parser.add_argument("candidate", metavar="CANDIDATE")
    for flag, about in (
        ("--lower-is-better", "a key that regresses by rising (repeatable)"),
        ("--score", "gate on this key alone, and need enough data for it (repeatable)"),
    ):
        parser.add_argument(flag, metavar="KEY", action="append", default=[], help=about)
    command.add_json_option(parser)
    parser.description = (
        f"{parser.description}\nExits 1 for a regression or a collapse in coverage, "
        f"and {TOO_LITTLE_DATA} for too little data."
    )
    command.runs(parser, compare, "compare main.json branch.json --lower-is-better cost")


def compare(arguments: Arguments) -> int:
    baseline, candidate = _read_run(arguments.baseline), _read_run(arguments.candidate)
    _require_keys(arguments.lower_is_better + arguments.score, baseline, candidate)
    changes = comparison.compare(
        baseline, candidate, arguments.lower_is_better, set(arguments.score)
    )
    failed = [
        it.key for it in changes if it.verdict in (comparison.REGRESSED, comparison.COLLAPSED)
    ]
    unjudged = [it.key for it in changes if it.interval is None]
    if failed:
        status, verdict = 1, f"Failed: {listing(failed)}."
    elif len(unjudged) == len(changes) or (arguments.score and unjudged):
        status = TOO_LITTLE_DATA
        verdict = f"Too little data: a key needs {comparison.MIN_SESSIONS} sessions on each side."
    else:
        status, verdict = 0, "No regression."
    if arguments.json:
        terminal.print_json({"passed": status == 0, "keys": [asdict(it) for it in changes]})
        return status
    if changes:
        interval = f"{changes[0].confidence * 100:.4g}% interval"
        head = ["score", "baseline", "candidate", "change", interval, "pairs", ""]
        terminal.table(head, map(_change_row, changes), right=range(1, 6))
        terminal.say()
    terminal.say(verdict)
    return status


def _change_row(it: Change) -> list[Cell]:
    def side(side: Side) -> str:
        return f"{format_score(side.mean, 3)} (n={side.count:,}, {side.coverage:.0%})"

    def signed(value: float | None) -> str:
        return "-" if value is None else f"{round(value, 3) + 0:+,.3f}"

    interval = " to ".join(map(signed, it.interval)) if it.interval else "-"
    return [
        it.key,
        side(it.baseline),
        side(it.candidate),
        signed(it.change),
        interval,
        f"{it.paired:,}" if it.paired else "-",
        (it.verdict, _STYLES.get(it.verdict, DIM)),
    ]


def _read(path: str) -> bytes:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            return file.read()
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None


def _read_run(path: str) -> Run:
    try:
        run, partial = read_results(_read(path), path)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if partial:
        terminal.warn(
            f"{path} holds only the first {len(run):,} sessions; `evals --all` lists the rest"
        )
    return run


def _require_keys(wanted: list[str], *runs: Run) -> None:
    known = {key for run in runs for scores in run.values() for key in scores}
    for key in sorted(set(wanted) - known):
        raise UsageError(command.no_such_key(key, sorted(known)))
