"""What the commands that erase share."""

import getpass
import os
import socket
from collections.abc import Callable

from ..db import Database, DatabaseError
from ..store import erasure
from ..text import plural
from . import command, terminal
from .command import Arguments, Failure


def run(arguments: Arguments, erase: Callable[[Database, str], int]) -> None:
    """`erase` takes the database and who is erasing, and returns how many sessions went."""
    db = command.store(arguments, erasing=True)
    try:
        deleted = erase(db, _who())
    finally:
        db.driver.restore_reserve()
    terminal.say(f"Deleted {plural(deleted, 'session')}.")
    wipe(db)


def wipe(db: Database) -> None:
    try:
        erasure.wipe(db)
    except DatabaseError as error:
        raise Failure(
            f"deleted text may still be in the database's files: {error}."
            " Run this command again to finish"
        ) from None


def _who() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user who has no name.
        user = str(os.getuid())
    return f"{user}@{socket.gethostname()}"
