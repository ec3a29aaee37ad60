"""`--app`: the user's evaluator, in a process that this one supervises."""

from contextlib import closing

from ..dispatch.child import BadApp
from ..dispatch.supervisor import Supervisor
from ..settings import Settings
from .command import Arguments, Parser, UsageError, positive


def add(parser: Parser, default: str, processes: str = "1") -> None:
    parser.add_argument(
        "--app",
        metavar="MODULE:ATTR",
        help=f"an Evaluator, Scorecard or handler to run in a child process (default: {default})",
    )
    parser.add_argument(
        "--processes",
        metavar="N",
        type=positive,
        help=f"processes to score in; raise it for a scorer that computes (default: {processes})",
    )


def start(arguments: Arguments, threads: int, settings: Settings) -> closing[Supervisor]:
    """The evaluator loads in the background. Call `wait` before using it."""
    return closing(Supervisor(arguments.app, threads, settings, arguments.processes or 1))


def wait(supervisor: Supervisor) -> None:
    try:
        supervisor.wait_until_loaded()
    except BadApp as error:
        raise UsageError(str(error)) from None
