"""`alerts`: what went wrong, when, and its likely causes."""

from collections.abc import Iterator

from ..dispatch.alert_text import alert_lines
from ..dispatch.webhooks import Receiver, message
from ..settings import Settings
from ..store.alerts import Alert, find_alerts
from ..times import clock, format_time, now
from . import command, terminal
from .command import Arguments, Failure, Parser, UsageError
from .terminal import DIM, RED, Cell


def define(parser: Parser) -> None:
    parser.add_argument("--open", action="store_true", help="only those that have not resolved")
    parser.add_argument(
        "--limit", type=command.positive, default=200, help="the newest N (default: %(default)s)"
    )
    output = parser.add_mutually_exclusive_group()
    command.add_json_option(output)
    output.add_argument("--test", action="store_true", help="send a test to EVALUATOR_ALERT_URL")
    command.add_store_options(parser)
    command.runs(parser, alerts, "alerts --open", "alerts --test")


def alerts(arguments: Arguments) -> None:
    if arguments.test:
        _send_test(arguments.org)
        return
    limit = min(arguments.limit, 10**9)
    with command.store(arguments).read() as tx:
        found = find_alerts(tx, arguments.org, only_open=arguments.open, limit=limit + 1)
    shown = found[:limit]
    if arguments.json:
        terminal.print_listing("alerts", (it.to_json() for it in shown))
    elif shown:
        head = ["opened (UTC)", "resolved", "kind", "what happened"]
        terminal.table(head, (row for it in shown for row in _rows(it)))
    else:
        terminal.say("No open alerts." if arguments.open else "No alerts.")
    if len(found) > limit:
        terminal.warn("There are older alerts; raise --limit to see them.")


def _rows(alert: Alert) -> Iterator[list[Cell]]:
    headline, *details = alert_lines(alert)
    ended = alert.resolved_at
    state: Cell = ("open", RED) if ended is None else clock(format_time(ended))
    yield [clock(format_time(alert.opened_at)), state, alert.kind, headline]
    for line in details:
        yield ["", "", "", (line, DIM)]


def _send_test(org: str) -> None:
    url = Settings.read("alert_url").alert_url
    if url is None:
        raise UsageError("set EVALUATOR_ALERT_URL to the address that should get alerts")
    text = "Alerts from evaluator will arrive here."
    sample = Alert(0, "test", None, None, None, now(), None, now(), text, [], [])
    if refusal := Receiver(url).post(message(org, sample, "test")):
        raise Failure(f"EVALUATOR_ALERT_URL did not take the test: {refusal.cause}")
    terminal.say("EVALUATOR_ALERT_URL took the test.")
