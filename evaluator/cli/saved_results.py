"""Reading the results that `agreement` and `compare` are given as files."""

import sys

from ..analysis.comparison import Run, keys_of
from ..analysis.result_files import read_results
from . import command, terminal
from .command import UsageError

HELP = "the --json output of score or evals, or - for stdin"


def read_bytes(path: str) -> bytes:
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            return file.read()
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None


def read_run(path: str) -> Run:
    try:
        run, partial = read_results(read_bytes(path), path)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if partial:
        terminal.warn(
            f"{path} holds only the first {len(run):,} sessions; `evals --all` lists the rest"
        )
    return run


def require_keys(wanted: list[str], *runs: Run) -> None:
    command.require_keys(wanted, sorted({key for run in runs for key in keys_of(run)}))
