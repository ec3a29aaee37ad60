"""Databases that the last release wrote, opened by this one."""

import json
import subprocess

import pytest

from evaluator.store import keys, open_store
from evaluator.store.filters import Filter
from evaluator.store.reports.usage import usage

from ..support.data import ended, line, ndjson
from ..support.processes import EVALUATOR, EXAMPLES, ROOT, run

pytestmark = pytest.mark.delivery

FORMAT_1 = "bdabc2e"
LATE = [
    line("late", "tool_use", 0.2, tool_name="ledger", input={"note": "Überweisung"}),
    line("late", "tool_result", 0.4, tool_name="ledger", output={"isError": True}),
    *ended("late", tier=1),
]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.check_output(["git", "archive", FORMAT_1, "evaluator"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


@pytest.fixture
def old(release, location):
    """Runs a command of the last release, on a database with results, a waiting job and a key."""

    def call(*arguments, **options):
        env = {"PYTHONPATH": "", "EVALUATOR_DB": location, "EVALUATOR_SETTLE_SECS": 0}
        return run(*EVALUATOR, *arguments, env=env, cwd=release, **options).stdout

    call("ingest", EXAMPLES / "events.jsonl")
    call("ingest", "-", input=ndjson(LATE).decode())
    call("ingest", "-", "--org=other", input=ndjson(LATE).decode())
    call("dispatch", "--drain", "--app=evaluator:app")
    call("re-evaluate", "late")
    return call


def test_everything_opens_whole(old, location, cli, monkeypatch):
    key = old("keys", "create", "mine").strip()
    results = json.loads(old("evals", "--all", "--json"))["evaluations"]
    ids = [row["session_id"] for row in results]
    exports, jobs = old("export", *ids), json.loads(old("jobs", "--json"))["jobs"]

    monkeypatch.setenv("EVALUATOR_DB", location)
    assert list(map(json.loads, cli("export", *ids).out.splitlines())) == [
        json.loads(text) for text in exports.splitlines()
    ]
    now = {row["id"]: row for row in cli("evals", "--all", "--json").json["evaluations"]}
    assert all(row.items() <= now[row["id"]].items() for row in results)
    assert cli("jobs", "--json").json["jobs"] == jobs
    assert "Stored 0 new" in cli("ingest", EXAMPLES / "events.jsonl").out
    assert "1 new result" in cli("dispatch", "--drain", "--app=evaluator:app").out
    with open_store(location).read() as tx:
        assert keys.find(tx, key.encode(), None).org == "default"


def test_old_sessions_gain_the_corrected_figures(old, location):
    with open_store(location).read() as tx:
        ledger = usage(tx, Filter("other"), {}).by("name", "tool")["ledger"]
    assert (ledger.count, ledger.errors) == (1, 1)
