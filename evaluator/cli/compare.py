"""`compare`: whether scores have changed, and in which sessions."""

import shlex
from collections.abc import Collection
from dataclasses import asdict

from ..analysis import causes, comparison
from ..analysis.causes import Cause
from ..analysis.comparison import Change
from ..invocation import command_line
from ..store.evaluations import score_keys
from ..store.filter_values import parse_start
from ..store.reports.comparison import Sides
from ..store.reports.splits import split_at, split_between
from ..store.reports.unscored import Unscored, unscored
from ..text import listing, plural
from . import command, listings, saved_results, terminal
from .command import Arguments, Parser, UsageError
from .terminal import BOLD, DIM, GREEN, RED, Cell

TOO_LITTLE_DATA = 3
_STYLES = {**dict.fromkeys(comparison.ALARMS, RED), comparison.IMPROVED: GREEN}

Findings = list[tuple[Change, list[Cause]]]


def define(parser: Parser) -> None:
    parser.add_argument("baseline", metavar="BASELINE", nargs="?", help=saved_results.HELP)
    parser.add_argument("candidate", metavar="CANDIDATE", nargs="?")
    for flag, about in (
        ("--lower-is-better", "a key that regresses by rising (repeatable)"),
        ("--score", "gate on this key alone, and on its coverage too (repeatable)"),
    ):
        parser.add_argument(flag, metavar="KEY", action="append", default=[], help=about)
    command.add_json_option(parser)
    stored = parser.add_argument_group("stored results, in place of files")
    split = stored.add_mutually_exclusive_group()
    split.add_argument("--at", metavar="TIME", help="sessions before this time, against the rest")
    split.add_argument(
        "--between", metavar="NAME=A,B", help="two values of environment, version or metadata"
    )
    stored.add_argument("--pair-by", metavar="NAME", help="the metadata that names a task")
    listings.add_filters(parser, without=["--score"])
    command.add_store_options(parser)
    parser.description = (
        f"{parser.description}\nExits 1 for a regression, a rise in scorer failures or a "
        f"collapse in the coverage of a --score, and {TOO_LITTLE_DATA} for too little data."
    )
    command.runs(
        parser,
        compare,
        "compare main.json branch.json --lower-is-better cost",
        "compare --agent-id support-bot --at 2026-12-07",
        "compare --between release=1.4,1.5 --pair-by task",
    )


def compare(arguments: Arguments) -> int:
    turned = command.lower_is_better(arguments)
    in_files = arguments.at is None and arguments.between is None
    if in_files:
        findings, missing = _from_files(arguments, turned), Unscored(0, [], [])
    else:
        findings, missing = _from_store(arguments, turned)
    if missing.sessions:
        terminal.warn(f"This leaves out {plural(missing.sessions, 'session')} with no result yet.")
    changes = [change for change, _ in findings]
    failed = [it.key for it in changes if it.verdict in comparison.ALARMS]
    unjudged = [it.key for it in changes if it.interval is None]
    if failed:
        status, verdict = 1, f"Failed: {listing(failed)}."
    elif len(unjudged) == len(changes) or (arguments.score and unjudged):
        status = TOO_LITTLE_DATA
        verdict = f"Too little data: a key needs {comparison.MIN_SESSIONS} sessions on each side."
    elif missing.at_risk:
        status = TOO_LITTLE_DATA
        verdict = f"Too little data: sessions with no result could fail {listing(missing.at_risk)}."
    else:
        status, verdict = 0, "No regression."
    if arguments.json:
        keys = [{**asdict(it), "causes": [one.row() for one in found]} for it, found in findings]
        left_out = {"unscored": missing.sessions, "at_risk": missing.at_risk}
        terminal.print_json({"passed": status == 0, **left_out, "keys": keys})
        return status
    if changes:
        terminal.table(["score", *changes[0].headings(), ""], map(_row, changes), right=range(1, 6))
        terminal.say()
    _print_causes([it for it in findings if it[1]])
    terminal.say(verdict)
    if status == TOO_LITTLE_DATA and missing.overdue:
        _print_advice(missing.overdue[0], arguments.org)
    return status


def _from_files(arguments: Arguments, turned: Collection[str]) -> Findings:
    if arguments.candidate is None:
        raise UsageError("give two files, or --at TIME or --between NAME=A,B for stored results")
    if arguments.pair_by is not None or listings.has_filters(arguments):
        raise UsageError("filters and --pair-by are for stored results: give --at or --between")
    baseline, candidate = map(saved_results.read_run, (arguments.baseline, arguments.candidate))
    saved_results.require_keys(arguments.lower_is_better + arguments.score, baseline, candidate)
    changes = comparison.compare(baseline, candidate, turned, set(arguments.score))
    return [(it, causes.explain(it, baseline, candidate)) for it in changes]


def _from_store(arguments: Arguments, turned: Collection[str]) -> tuple[Findings, Unscored]:
    if arguments.baseline is not None:
        raise UsageError("--at and --between are for stored results, and take no files")
    wanted = listings.read_filter(arguments)
    if arguments.at is None:
        split = split_between(wanted, arguments.between, "--between")
    else:
        split = split_at(wanted, parse_start([arguments.at], "--at"))
    with command.store(arguments).read() as tx:
        command.require_keys(
            arguments.lower_is_better + arguments.score, score_keys(tx, wanted.org)
        )
        sides, only = Sides.read(tx, split), set(arguments.score)
        if arguments.pair_by is not None:
            sides.pair_by(arguments.pair_by, "--pair-by")
        findings = [(it, sides.causes(it)) for it in sides.changes(turned, only)]
        return findings, unscored(sides, turned, only)


def _print_advice(session_id: str, org: str) -> None:
    show = command_line(f"sessions {shlex.quote(session_id)}", org)
    terminal.say("A run that has just ended is scored within seconds, if a dispatcher is running.")
    terminal.say(f"To see what one session with no result is waiting for, run `{show}`.")
    terminal.say("A run that never ends is scored once the evaluator sets inactivity_timeout_secs.")
    terminal.say("To judge without them, give an earlier --to, or --status done,error,timeout.")


def _row(change: Change) -> list[Cell]:
    return [change.key, *change.cells(), (change.verdict, _STYLES.get(change.verdict, DIM))]


def _print_causes(findings: Findings) -> None:
    for change, found in findings:
        terminal.say((change.key, BOLD), f" {causes.LEADS[change.verdict]}")
        for cause in found:
            terminal.say(f"  {cause.share:4.0%}  {cause.phrase()}")
            terminal.say((f"        such as {', '.join(cause.sessions)}", DIM))
    if findings:
        terminal.say(causes.CAUTION)
        terminal.say()
