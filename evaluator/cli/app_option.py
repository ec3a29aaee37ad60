"""`--app`: the user's evaluator, in a process that this one supervises."""

from ..dispatch.child import BadApp
from ..dispatch.supervisor import Supervisor
from ..settings import Settings
from .command import Parser, UsageError


def add(parser: Parser, default: str) -> None:
    parser.add_argument(
        "--app",
        metavar="MODULE:ATTR",
        help=f"an Evaluator, Scorecard or handler to run in a child process (default: {default})",
    )


def start(spec: str, threads: int, settings: Settings) -> Supervisor:
    try:
        return Supervisor(spec, threads, settings)
    except BadApp as error:
        raise UsageError(str(error)) from None
