import json
import os
import signal
from dataclasses import dataclass

import pytest

from evaluator.cli import main
from evaluator.store import open_store

from .support.postgres import Cluster

# A shell's background job ignores Ctrl-C, and the processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch):
    for name in [name for name in os.environ if name.startswith("EVALUATOR_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def cluster():
    with Cluster(fsync=False) as started:
        yield started


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def location(request, tmp_path):
    """A new database, of each kind in turn."""
    if request.param == "sqlite":
        return str(tmp_path / "test.db")
    return request.getfixturevalue("cluster").new_database()


@pytest.fixture
def db(location):
    database = open_store(location)
    yield database
    database.close()


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command in this process, in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *arguments: None)
    monkeypatch.syspath_prepend(str(tmp_path))

    def call(*arguments, status=0):
        try:
            code = main([str(word) for word in arguments])
        except SystemExit as stop:
            code = stop.code
        outcome = Outcome(code, *capsys.readouterr())
        assert code == status, outcome
        return outcome

    return call
