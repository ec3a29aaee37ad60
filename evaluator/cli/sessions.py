"""`sessions`: list sessions, or show one in full."""

from ..db import Database
from ..dispatch import health
from ..invocation import command_line
from ..store import evaluations, events, metadata, sessions, status
from ..store.filters import Filter
from ..store.results import Json
from ..text import format_score, plural
from ..times import clock
from . import command, listings, tables, terminal
from .command import Arguments, Parser, UsageError
from .listings import Rows
from .tables import status_cell
from .terminal import BOLD, DIM, RED, YELLOW


def define(parser: Parser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="show this session in full")
    listings.add_filters(parser)
    listings.add_paging(parser, 50)
    command.add_json_option(parser)
    command.add_store_options(parser)
    command.runs(parser, list_sessions, "sessions --since 24h --status error", "sessions run-001")


def list_sessions(arguments: Arguments) -> None:
    wanted, db = listings.read_filter(arguments), command.store(arguments)
    if arguments.id is not None:
        if listings.has_filters(arguments):
            raise UsageError("give either a session id or filters")
        show = terminal.print_json if arguments.json else _print_session
        show(_session(db, arguments.org, arguments.id))
        return
    rows = Rows.asked(arguments, db, sessions.list_sessions, wanted)
    if arguments.json:
        rows.print_json("sessions")
        return
    if found := [_listed(row) for row in rows]:
        tables.print_results(found, "started_at")
    elif listings.has_filters(arguments):
        terminal.say("No sessions match.")
    else:
        ingest = command_line("ingest PATH", arguments.org)
        terminal.say(f"No sessions yet. Send an agent's traces to `serve`, or run `{ingest}`.")
    rows.mention_rest()


def _listed(row: Json) -> Json:
    result = row["latest_evaluation"] or {"status": "no result", "scores": None, "error": None}
    if (older := row["older_evaluation"]) and older["scores"]:
        note = f"older scores, of {clock(older['completed_at'])}; then: {result['error']}"
        result = {**result, "scores": older["scores"], "error": note}
    return {**result, **row}


def _session(db: Database, org: str, session_id: str) -> Json:
    with db.read() as tx:
        session = sessions.find(tx, org, session_id)
        wanted = Filter(org, [session.header.session_id])
        return {
            **sessions.list_sessions(tx, wanted, 1).rows[0],
            "metadata": metadata.of_sessions(tx, [session.key])[session.key],
            "waiting": health.waiting_for(tx, session),
            "evaluations": evaluations.history(tx, session.key),
            "attempts": status.attempts(tx, session.key),
            "events": events.list_events(tx, wanted, session.event_count + 1, ascending=True).rows,
        }


def _print_session(session: Json) -> None:
    about = [session["agent_id"], session["environment"], plural(session["event_count"], "event")]
    terminal.say((session["session_id"], BOLD), f"  {', '.join(about)}")
    for name, value in session["metadata"].items():
        terminal.say((f"  {name}={value}", DIM))
    terminal.say()
    trace = [
        [
            (f"#{row['id']}", DIM),
            (clock(row["ts"]), DIM),
            row["agent_id"],
            (row["event_type"], RED if row["is_error"] else ""),
            row["summary"],
        ]
        for row in map(events.summary_row, session["events"])
    ]
    terminal.table(["event", "time (UTC)", "agent", "type", ""], trace, right=[0])
    for index, result in enumerate(session["evaluations"]):
        terminal.say()
        _print_result("Earlier result: " if index else "Latest result: ", result)
    if session["attempts"]:
        rows = [
            [
                clock(it["at"]),
                status_cell(it["outcome"]),
                f"{it['duration_ms']:,}",
                it["detail"] or "",
            ]
            for it in session["attempts"]
        ]
        terminal.say()
        terminal.table(["attempt (UTC)", "outcome", "ms", ""], rows, right=[2])
    if session["waiting"]:
        terminal.say()
        terminal.say((session["waiting"], YELLOW))


def _print_result(title: str, result: Json) -> None:
    version = f", version {result['evaluator_version']}" if result["evaluator_version"] else ""
    terminal.say(
        (title, BOLD),
        status_cell(result["status"]),
        f" at {clock(result['completed_at'])}{version}",
    )
    if result["error"] or result["summary"]:
        terminal.say("  ", result["error"] or result["summary"])
    for key, value in (result["scores"] or {}).items():
        reason = (result["reasoning"] or {}).get(key, "")
        terminal.say(f"  {key} ", (format_score(value), BOLD), (f"  {reason}".rstrip(), DIM))
    for key, cause in (result["errors"] or {}).items():
        terminal.say(f"  {key} ", ("failed", RED), (f"  {cause}", DIM))
