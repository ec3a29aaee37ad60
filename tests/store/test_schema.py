"""Databases that the last release wrote, opened by this one."""

import json
import sys

import pytest

from evaluator.store import keys, open_store
from evaluator.store.filters import Filter
from evaluator.store.reports.usage import usage

from ..support.data import ended, line, ndjson
from ..support.processes import EVALUATOR, EXAMPLES, Process, last_release, run, wait_for

pytestmark = pytest.mark.delivery

LATE = [
    line("late", "tool_use", 0.2, tool_name="ledger", input={"note": "Überweisung"}),
    line("late", "tool_result", 0.4, tool_name="ledger", output={"isError": True}),
    *ended("late", tier=1),
]
BROKEN = """
from evaluator import Evaluator

app = Evaluator()
app.evaluator(lambda request: {"status": "error", "error": "no"})
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return last_release(tmp_path_factory.mktemp("old"))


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


def test_scores_that_a_failure_hid_are_found_again(old, location, cli, release):
    (release / "broken.py").write_text(BROKEN)
    old("dispatch", "--drain", "--app=broken:app", check=False)
    (row,) = cli(
        "sessions", "--status=error", "--score=completion:..", "--json", "--db", location
    ).json["sessions"]
    assert (row["session_id"], row["older_evaluation"]["scores"]["completion"]) == ("late", 1)


SLOW_UPGRADE = """
import time
from evaluator import cli
from evaluator.store.schema import format_2

format_2._REPORT_SECS, format_2._SESSIONS_AT_ONCE = 0, 10
pack = format_2._pack_session
format_2._pack_session = lambda tx, key: (time.sleep(0.05), pack(tx, key))
cli.run()
"""


def test_an_upgrade_reports_progress_and_a_kill_loses_nothing(old, location, cli):
    before = old("export", "late")
    with Process([sys.executable, "-c", SLOW_UPGRADE, "evals", "--db", location]) as upgrade:
        wait_for(lambda: "upgrading the database: 20 of" in upgrade.log)
    assert old("export", "late") == before
    assert cli("export", "late", "--db", location).json == json.loads(before)


def test_old_text_is_not_redacted(old, location, cli):
    secret = "AKIA" + "IOSFODNN7EXAMPLQ"
    old("ingest", "-", input=ndjson(ended("keyed", note=secret)).decode())
    assert secret in cli("export", "keyed", "--db", location).out


@pytest.mark.parametrize("flag", ["--meta=tier=1", "--text=ÜBERWEISUNG"])
def test_old_sessions_can_be_found(old, location, cli, flag):
    found = cli("sessions", flag, "--json", "--db", location).json["sessions"]
    assert [row["session_id"] for row in found] == ["late"]


def test_only_keys_with_every_permission_gain_the_right_to_label(old, location):
    full = old("keys", "create", "full").strip()
    narrow = old("keys", "create", "narrow", "--permission=events:add").strip()
    with open_store(location).read() as tx:
        found = [keys.find(tx, it.encode(), None).permissions for it in (full, narrow)]
    assert found == [set(keys.PERMISSIONS), {"events:add"}]
