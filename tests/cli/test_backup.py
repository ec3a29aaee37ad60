import os

from evaluator.store import open_store

from ..support.data import ended, put


def test_backup_while_in_use(cli):
    live = open_store("evaluator.db")
    put(live, ended("saved"))
    with live.write() as tx:
        tx.run("DELETE FROM sessions")
        cli("backup", "copy.db")
    assert (
        "saved" in cli("sessions", "--db", "copy.db").out and os.stat("copy.db").st_mode & 0o77 == 0
    )
    assert "exists already" in cli("backup", "evaluator.db", status=1).err
    assert "pg_dump" in cli("backup", "x", "--db", "postgresql://127.0.0.1/db", status=1).err
