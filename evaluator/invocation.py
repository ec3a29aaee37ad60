"""How to spell a command in a page or a message, so that it works as shown."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence

from .settings import DEFAULT_ORG

_AS_MODULE = ("python3", "-m", __name__.rpartition(".")[0])

_program: Sequence[str] = _AS_MODULE
_db_option: Sequence[str] = ()


def configure(argv: Sequence[str], db: str | None) -> None:
    """`argv` is what followed the program's name, and `db` is the value of --db, if any."""
    global _program, _db_option
    _program = _started_as(list(argv))
    # A URL may hold a password, so the reader fills it in.
    _db_option = ("--db", "POSTGRESQL_URL" if "://" in db else os.path.abspath(db)) if db else ()


def command_line(words: str, org: str) -> str:
    """`words`, such as "ingest PATH", are shown as they are: quote any text from a user."""
    options = [*_db_option, *(("--org", org) if org != DEFAULT_ORG else ())]
    return f"{shlex.join(_program)} {words} {shlex.join(options)}".rstrip()


def _started_as(argv: list[str]) -> Sequence[str]:
    program, rest = sys.orig_argv[: -len(argv)], sys.orig_argv[-len(argv) :]
    if rest != argv:  # Another program called `main`.
        return _AS_MODULE
    # The system puts the interpreter and the full path in place of an installed command's name.
    name = os.path.basename(program[-1])
    return [name] if shutil.which(name) == program[-1] else program
