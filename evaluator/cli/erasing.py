"""What the commands that erase share."""

import getpass
import os
import socket

from ..db import Database, DatabaseError
from ..store import erasure
from ..text import plural
from . import terminal
from .command import Failure


def who() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user who has no name.
        user = str(os.getuid())
    return f"{user}@{socket.gethostname()}"


def finish(db: Database, deleted: int) -> None:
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
