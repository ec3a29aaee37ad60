"""`evals`: list results, or add them up."""

from ..db import Database
from ..invocation import command_line
from ..store.evaluations import list_evaluations, score_keys
from ..store.filters import Filter
from ..store.reports.aggregate import aggregate
from . import command, listings, tables, terminal
from .command import Arguments, Parser
from .listings import Rows


def define(parser: Parser) -> None:
    listings.add_filters(parser)
    listings.add_paging(parser, 50)
    parser.add_argument("--aggregate", action="store_true", help="statistics over every match")
    parser.add_argument("--history", action="store_true", help="earlier results too")
    formats = parser.add_mutually_exclusive_group()
    command.add_json_option(formats)
    formats.add_argument("--csv", action="store_true", help="print CSV")
    command.add_store_options(parser)
    command.runs(
        parser,
        evals,
        "evals --scored-since 1h --score tool_reliability:..0.8",
        "evals --since 24h --aggregate",
    )


def evals(arguments: Arguments) -> None:
    wanted = listings.read_filter(arguments, latest=not arguments.history)
    db = command.store(arguments)
    if wanted.scores:
        with db.read() as tx:
            known = score_keys(tx, wanted.org)
        for key in {bounds.key for bounds in wanted.scores} - set(known):
            terminal.warn(command.no_such_key(key, known))
    if arguments.aggregate:
        _print_aggregate(arguments, db, wanted)
        return
    rows = Rows.asked(arguments, db, list_evaluations, wanted)
    if arguments.json:
        rows.print_json("evaluations")
        return
    if arguments.csv:
        with db.read() as tx:
            keys = score_keys(tx, wanted.org)
        tables.print_results_csv(rows, keys)
    elif found := list(rows):
        tables.print_results(found, "completed_at")
    elif listings.has_filters(arguments):
        terminal.say("No results match.")
    else:
        terminal.say(
            f"No results yet. Run `{command_line('ingest PATH', arguments.org)}`, "
            f"then `{command_line('dispatch --drain --app MODULE:ATTR', arguments.org)}`."
        )
    rows.mention_rest()


def _print_aggregate(arguments: Arguments, db: Database, wanted: Filter) -> None:
    with db.read() as tx:
        totals = aggregate(tx, wanted)
    if arguments.json:
        terminal.print_json(totals)
    elif arguments.csv:
        head = ["key", "count", "avg", "min", "max", "p50", "total", "failed"]
        stats = ({**stat, "total": totals["total"]} for stat in totals["score_stats"])
        tables.print_csv(head, ([stat[name] for name in head] for stat in stats))
    else:
        noun = "result" if arguments.history else "session"
        tables.print_statistics(totals["status_counts"], totals["score_stats"], noun)
