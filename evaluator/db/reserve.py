"""Disk space that is set aside beside a SQLite file, since deleting rows needs room too."""

import os
import shutil
from contextlib import suppress

MAX_BYTES = 32 * 1024 * 1024
_WORKING_BYTES = 8 * 1024 * 1024


class Reserve:
    def __init__(self, database: str) -> None:
        self._path = f"{database}-reserve"
        self._given_up = False

    def give_up(self) -> None:
        self._given_up = True
        with suppress(OSError):
            os.remove(self._path)

    def restore(self, stored: int) -> None:
        self._given_up = False
        self.top_up(stored)

    def top_up(self, stored: int) -> None:
        """Hold up to twice the `stored` bytes, but always leave the log room to work in."""
        if self._given_up:
            return
        with suppress(OSError), open(self._path, "ab", opener=_private) as file:
            held = file.tell()
            if held < min(stored, MAX_BYTES):
                room = held + shutil.disk_usage(self._path).free
                wanted = min(2 * stored, MAX_BYTES, max(room - _WORKING_BYTES, room // 2))
                file.write(bytes(max(wanted - held, 0)))


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
