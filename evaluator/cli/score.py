"""`score`: files in, scores out."""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import TypeVar

from ..analysis.summary import Stat, summarize, with_failures
from ..dispatch.direct import DirectRun
from ..ingest import gather
from ..scoring import Session
from ..settings import Settings
from ..store.results import Json
from ..text import listing, plural
from ..trace.call_counts import CallCounts
from ..trace.events import Header
from ..wire import EvalRequest
from . import app_option, command, rule_scoring, tables, terminal
from .command import Arguments, Failure, Parser
from .reading import Reading

T = TypeVar("T")

_ITEMS_WHILE_LOADING = 2000


def define(parser: Parser) -> None:
    command.add_paths(parser, "+")
    app_option.add(parser, "the four built-in rules", "1 with --app, else up to 4")
    command.add_json_option(parser)
    parser.add_argument(
        "--fail-under",
        metavar="KEY=MEAN",
        type=_floor,
        action="append",
        default=[],
        help="exit 1 on a lower mean, a missing key, or a failed scorer or session (repeatable)",
    )
    parser.add_argument(
        "--workers",
        metavar="N",
        type=command.positive,
        default=1,
        help="sessions that each process scores at once; raise it for a judge (default: 1)",
    )
    command.runs(
        parser,
        score,
        "score examples/sessions",
        "score runs.jsonl.gz --app my_evaluator:app --fail-under completion=0.9",
    )


def score(arguments: Arguments) -> int:
    command.require_paths(arguments.paths)
    reading = Reading(arguments.paths)
    with suppress(MemoryError):  # Leaving the block frees the memory that the message needs.
        return _report(arguments, reading, _score(arguments, reading))
    raise Failure(
        "out of memory: `score` holds all its input; use `evaluator ingest`, which streams, and "
        "then `evaluator dispatch --drain`"
    )


def _report(arguments: Arguments, reading: Reading, rows: list[Json]) -> int:
    counts = Counter(row["status"] for row in rows)
    stats = summarize(pair for row in rows for pair in (row["scores"] or {}).items())
    failed = Counter(key for row in rows for key in row["errors"] or ())

    if arguments.json:
        terminal.print_listing("evaluations", rows)
    elif rows:
        tables.print_results(rows)
        terminal.say()
        tables.print_statistics(counts, with_failures(stats, failed), "session")
    if not rows:
        raise Failure(f"no sessions in {listing(arguments.paths)}")
    failures = list(_gate(arguments.fail_under, stats, failed, len(rows) - counts["done"]))
    if reading.problems:
        failures.append(f"{plural(reading.problems, 'bad record')} left out")
    for failure in failures:
        terminal.warn(f"failed: {failure}")
    return 1 if failures else 0


def _score(arguments: Arguments, reading: Reading) -> list[Json]:
    counts = CallCounts()
    with terminal.Progress() as progress:
        progress.show("reading")
        if arguments.app:
            rows = _by_app(arguments, reading, counts, progress)
        else:
            sessions = gather(reading, reading.report)
            processes = arguments.processes or rule_scoring.useful_processes(len(sessions))
            scored = rule_scoring.score_all(sessions, processes, counts)
            rows = list(_shown(scored, len(sessions), progress))
    reading.say(counts)
    return rows


def _by_app(
    arguments: Arguments, reading: Reading, counts: CallCounts, progress: terminal.Progress
) -> list[Json]:
    settings = Settings.read("max_poll_duration_secs", "request_timeout_ms")
    with app_option.start(arguments, arguments.workers, settings) as app:
        # Only a little is read while the evaluator loads, so that a wrong --app is reported soon.
        items = iter(reading)
        first = list(islice(items, _ITEMS_WHILE_LOADING))
        app_option.wait(app)
        sessions = gather(chain(first, items), reading.report)
        at_once = arguments.workers * (arguments.processes or 1)
        run = DirectRun(app, _counted(sessions, counts), at_once, settings)
        finished = dict(_shown(run, len(sessions), progress))
    return [finished[position] for position in range(len(finished))]


def _shown(results: Iterable[T], total: int, progress: terminal.Progress) -> Iterator[T]:
    for count, result in enumerate(results, 1):
        progress.show(f"scored {count:,} of {total:,}")
        yield result


def _counted(
    sessions: Iterable[tuple[Header, bytes]], counts: CallCounts
) -> Iterator[tuple[Header, bytes]]:
    """This process would otherwise wait for the app's, so it has the time to parse them too."""
    for header, body in sessions:
        rule_scoring.count(Session(EvalRequest.from_json(body)), counts)
        yield header, body


def _floor(text: str) -> tuple[str, float]:
    key, _, mean = text.rpartition("=")
    if not key:
        raise argparse.ArgumentTypeError("expected KEY=MEAN, such as completion=0.9")
    return key, command.finite(mean)


def _gate(
    floors: list[tuple[str, float]], stats: Sequence[Stat], failed: Counter[str], errors: int
) -> Iterator[str]:
    means = {stat.key: stat.avg for stat in stats}
    for key, floor in floors:
        if failed[key]:
            yield f"the {key} scorer failed on {plural(failed[key], 'session')}"
        elif key not in means:
            yield f"no session has a {key} score (there are: {listing(list(means)) or 'none'})"
        elif means[key] < floor - abs(floor) * 1e-12:  # The mean of 0.7 and 0.1 is not under 0.4.
            yield f"the mean of {key} is {means[key]:.6g}, under {floor:g}"
    if floors and errors:
        yield f"{plural(errors, 'session')} could not be scored"
