"""`re-evaluate`: ask for fresh results."""

from ..db import chunks
from ..dispatch import health
from ..settings import Settings
from ..store import lanes, schedule, sessions
from ..store.evaluations import list_evaluations
from ..text import plural
from . import command, listings, terminal
from .command import Arguments, Parser
from .listings import Rows


def define(parser: Parser) -> None:
    parser.add_argument("ids", nargs="*", metavar="ID", help="session ids; or use filters")
    parser.add_argument("--all", action="store_true", help="every session that has a result")
    listings.add_filters(parser)
    command.add_json_option(parser)
    command.add_store_options(parser)
    command.runs(
        parser,
        re_evaluate,
        "re-evaluate run-001",
        "re-evaluate --incomplete",
        "re-evaluate --since 7d --status error,timeout",
    )


def re_evaluate(arguments: Arguments) -> None:
    listings.require_ids_or_filters(arguments)
    org, db = arguments.org, command.store(arguments)
    command.require_evaluation(Settings.read("orgs"), org)
    if arguments.ids:
        with db.read() as tx:
            ids = list({sessions.find(tx, org, name).header.session_id for name in arguments.ids})
        batches = chunks(ids)
    else:
        pages = Rows(db, list_evaluations, listings.read_filter(arguments), None).pages()
        batches = ([row["session_id"] for row in page] for page in pages)
    matched = queued = 0
    lane = lanes.LIVE if arguments.ids else lanes.BACKFILL
    for batch in batches:
        with db.write() as tx:
            queued += schedule.enqueue_named(tx, org, batch, lane)
        matched += len(batch)
    if arguments.json:
        terminal.print_json({"queued": queued, "already_queued": matched - queued})
        return
    busy = f"; {matched - queued:,} had a job already" if matched > queued else ""
    terminal.say(f"Queued {plural(queued, 'session')}{busy}.")
    with db.read() as tx:
        if matched and (stalled := health.why_stalled(tx, org)):
            terminal.say(stalled)
