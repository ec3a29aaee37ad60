"""The way out of a disk that is really full."""

import random
import subprocess
import sys
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from evaluator.db import DatabaseError
from evaluator.store import open_store

from ..support.data import ended, put
from ..support.processes import EVALUATOR, ROOT


def add(db, number):
    text = random.Random(number).randbytes(20_000).hex()
    put(db, [it for n in range(10) for it in ended(f"s{number}-{n}", note=f"{n}{text}")])


def command(path, *arguments):
    return subprocess.check_output([*EVALUATOR, *arguments, "--db", path], text=True)


def assert_full(db):
    with pytest.raises(DatabaseError, match="No space left"):
        db.check_writable()


def filled_by_ingest(folder):
    """With the database open throughout, as under a running server, and three times over."""
    path, numbers = folder / "e.db", count()
    db, idle = open_store(path), open_store(path)
    for _ in range(3):
        first = next(numbers)
        with pytest.raises(DatabaseError, match="full"):
            add(db, first)
            while True:
                add(db, next(numbers))
        assert_full(idle)
        assert command(path, "delete", f"s{first}-0") == "Deleted 1 session.\n"
        with db.read() as tx:
            ((stored,),) = tx.all("SELECT COUNT(*) FROM sessions")
        assert stored > 200
        assert command(path, "prune", "--older-than=1h") == f"Deleted {stored:,} sessions.\n"
        idle.check_writable()


def filled_by_another_program(folder):
    """With the database closed, so that even opening it needs room."""
    path = folder / "e.db"
    db = open_store(path)
    for number in range(20):
        add(db, number)
    db.close()
    for arguments, deleted in ((["delete", "s0-0"], 1), (["prune", "--older-than=1h"], 199)):
        with suppress(OSError), open(folder / "other", "ab", buffering=0) as other:
            while True:
                other.write(bytes(4096))
        assert_full(db)
        assert command(path, *arguments).startswith(f"Deleted {deleted} ")
    add(db, 0)


@pytest.mark.disk
@pytest.mark.parametrize("scenario", [filled_by_ingest, filled_by_another_program])
def test_erasing_works_on_a_full_disk(scenario, tmp_path):
    script = 'mount -t tmpfs -o size=56m tmpfs "$1" && exec "$0" -m "$2" "$1" "$3"'
    arguments = [sys.executable, tmp_path, __name__, scenario.__name__]
    subprocess.run(["unshare", "-rm", "sh", "-c", script, *arguments], cwd=ROOT, check=True)


def test_deleted_text_is_in_no_file_though_the_database_is_open(tmp_path, cli):
    db = open_store(tmp_path / "e.db")
    put(db, ended("a-private-name"))
    cli("delete", "a-private-name", "--db", tmp_path / "e.db")
    assert (tmp_path / "e.db-reserve").stat().st_size > 0
    assert (tmp_path / "e.db-wal").stat().st_size == 0
    assert subprocess.run(["grep", "-r", "a-private-name", tmp_path], check=False).returncode == 1
    db.close()


if __name__ == "__main__":
    globals()[sys.argv[2]](Path(sys.argv[1]))
