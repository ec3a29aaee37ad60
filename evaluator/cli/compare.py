"""`compare`: whether scores have changed."""

from dataclasses import asdict

from ..analysis import comparison
from ..analysis.comparison import Change, Side
from ..text import format_score, listing
from . import command, saved_results, terminal
from .command import Arguments, Parser
from .terminal import DIM, GREEN, RED, Cell

TOO_LITTLE_DATA = 3
_STYLES = {**dict.fromkeys(comparison.ALARMS, RED), comparison.IMPROVED: GREEN}


def define(parser: Parser) -> None:
    parser.add_argument("baseline", metavar="BASELINE", help=saved_results.HELP)
    parser.add_argument("candidate", metavar="CANDIDATE")
    for flag, about in (
        ("--lower-is-better", "a key that regresses by rising (repeatable)"),
        ("--score", "gate on this key alone, and on its coverage too (repeatable)"),
    ):
        parser.add_argument(flag, metavar="KEY", action="append", default=[], help=about)
    command.add_json_option(parser)
    parser.description = (
        f"{parser.description}\nExits 1 for a regression, a rise in scorer failures or a "
        f"collapse in the coverage of a --score, and {TOO_LITTLE_DATA} for too little data."
    )
    command.runs(parser, compare, "compare main.json branch.json --lower-is-better cost")


def compare(arguments: Arguments) -> int:
    baseline, candidate = (
        saved_results.read_run(arguments.baseline),
        saved_results.read_run(arguments.candidate),
    )
    saved_results.require_keys(arguments.lower_is_better + arguments.score, baseline, candidate)
    changes = comparison.compare(
        baseline, candidate, arguments.lower_is_better, set(arguments.score)
    )
    failed = [it.key for it in changes if it.verdict in comparison.ALARMS]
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
        failed = f", {side.failed:,} failed" if side.failed else ""
        return f"{format_score(side.mean, 3)} (n={side.count:,}, {side.coverage:.0%}{failed})"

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
