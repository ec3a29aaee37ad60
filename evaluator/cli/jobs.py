"""`jobs`: the work that is waiting."""

from ..dispatch import health
from ..store import schedule, status
from ..store.filter_values import parse_choices, require_value
from ..store.filters import Filter
from ..times import clock
from . import command, listings, terminal
from .command import Arguments, Parser
from .listings import Rows
from .terminal import YELLOW


def define(parser: Parser) -> None:
    parser.add_argument("--status", action="append", default=[], help="pending or polling")
    listings.add_paging(parser, 100)
    command.add_json_option(parser)
    command.add_store_options(parser)
    command.runs(parser, jobs, "jobs --status polling")


def jobs(arguments: Arguments) -> None:
    require_value("--status", arguments.status)
    statuses = parse_choices(arguments.status, "--status", status.JOB_STATUSES)
    db = command.store(arguments)
    rows = Rows.asked(arguments, db, status.list_jobs, Filter(arguments.org, statuses=statuses))
    if arguments.json:
        rows.print_json("jobs")
        return
    lines = [
        [
            job["session_id"],
            job["status"],
            str(job["attempt_count"]),
            clock(job["next_attempt_at"]),
            job["last_error"] or "",
        ]
        for job in rows
    ]
    if lines:
        terminal.table(["session", "status", "attempts", "next (UTC)", "last error"], lines, [2])
    else:
        terminal.say("No jobs.")
    with db.read() as tx:
        ended, unended = schedule.unscheduled(tx, arguments.org)
        stalled = health.why_stalled(tx, arguments.org)
    if ended or unended:
        terminal.say(f"Sessions with no job yet: {ended:,} ended, {unended:,} not ended.")
    if stalled and (lines or ended or unended):
        terminal.say((stalled, YELLOW))
    rows.mention_rest()
