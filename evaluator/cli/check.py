"""`check`: test a running evaluator against the protocol."""

from functools import partial

from ..dispatch import check as protocol
from ..settings import Settings
from ..web.client import check_url
from . import command, terminal
from .command import Arguments, Parser, UsageError
from .dispatch import http_client

_STYLES = {protocol.OK: terminal.GREEN, protocol.WARNING: terminal.YELLOW}


def define(parser: Parser) -> None:
    parser.add_argument("url", nargs="?", metavar="URL", help="default: EVALUATOR_ENDPOINT")
    parser.add_argument(
        "--wait",
        metavar="SECS",
        type=command.positive,
        default=60,
        help="how long to poll a pending job (default: %(default)s)",
    )
    command.add_json_option(parser)
    parser.description = f"{parser.description} The token is EVALUATOR_TOKEN."
    command.runs(parser, check, "check http://127.0.0.1:8080")


def check(arguments: Arguments) -> int:
    settings = Settings.read()
    given = arguments.url or settings.endpoint
    if not given:
        raise UsageError("give the evaluator's URL, or set EVALUATOR_ENDPOINT")
    try:
        url = check_url(given, "the URL")
    except ValueError as error:
        raise UsageError(str(error)) from None

    with_token = partial(http_client, settings, url)
    findings = []
    for finding in protocol.check(with_token, settings.token, arguments.wait):
        findings.append(finding)
        if not arguments.json:
            status = (f"{finding.status:<9}", _STYLES.get(finding.status, terminal.RED))
            terminal.say(status, (f"{finding.check}: ", terminal.BOLD), finding.detail)
            terminal.flush()
    if arguments.json:
        terminal.print_listing("checks", (finding._asdict() for finding in findings))
    return int(any(finding.status == protocol.FAILED for finding in findings))
