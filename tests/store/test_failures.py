"""A scorer that failed is stored, found and counted apart from one that did not apply."""

import csv

import pytest

from evaluator.db import Database, Schema
from evaluator.store import open_store, sessions
from evaluator.store.evaluations import list_evaluations
from evaluator.store.filters import Filter
from evaluator.store.recording import Finished, add_results
from evaluator.store.reports.aggregate import aggregate
from evaluator.store.reports.scores import trends
from evaluator.store.results import Result
from evaluator.store.schema import format_1

from ..server.test_api import call  # noqa: F401
from ..support.data import ended, put
from ..test_real_clients import fp_against_serve

RESULTS = [
    ("mended", Result("done", {"plain": 1.0}, errors={"judge": "was down"})),
    ("mended", Result("done", {"plain": 1.0, "judge": 0.5})),
    ("skipped", Result("done", {"plain": 0.0}, errors={})),
    ("one", Result("done", {"plain": 1.0}, errors={"judge": "HTTP <429>"})),
    ("two", Result("done", {"plain": 0.0}, errors={"judge": "timed out", "never": "KeyError"})),
]


@pytest.fixture
def stored(db, location, monkeypatch):
    monkeypatch.setenv("EVALUATOR_DB", location)
    put(db, [it for name in dict(RESULTS) for it in ended(name)])
    for number, (name, result) in enumerate(RESULTS, 1):
        with db.write() as tx:
            add_results(tx, [Finished(number, sessions.find(tx, "default", name), tx.now, result)])


@pytest.mark.parametrize(("command", "name"), [("evals", "evaluations"), ("sessions", "sessions")])
def test_commands_find_them(stored, cli, command, name):
    rows = cli(command, "--incomplete", "--json").json[name]
    assert {row["session_id"] for row in rows} == {"one", "two"}


def test_re_evaluate_queues_only_them(stored, cli):
    assert cli("re-evaluate", "--incomplete", "--json").json["queued"] == 2


def test_the_api_finds_them(stored, call):  # noqa: F811
    rows = call("/v1/evaluations?incomplete=true").json["evaluations"]
    assert [row["errors"] for row in rows] == [RESULTS[n][1].errors for n in (4, 3, 0)]
    assert len(call("/v1/sessions?incomplete=true").json["sessions"]) == 2
    assert call("/v1/evaluations/aggregate?incomplete=true").json["total"] == 3


@pytest.mark.parametrize("narrow", [True, False])
def test_they_are_counted_beside_each_mean(stored, db, monkeypatch, narrow):
    monkeypatch.setattr("evaluator.store.reports.aggregate.is_narrow", lambda *_: narrow)
    expected = [("judge", 0.5, 2), ("never", None, 1), ("plain", 0.5, 0)]
    with db.read() as tx:
        stats = aggregate(tx, Filter("default", latest=True))["score_stats"]
        keys = trends(tx, Filter("default"), ["judge", "never", "plain"], "agent_id").keys
    assert [(it["key"], it["avg"], it["failed"]) for it in stats] == expected
    assert [(it.key, it.overall.mean, it.overall.failed) for it in keys] == expected
    assert [group.failed for it in keys for group in it.groups.values()] == [2, 1, 0]


def test_tables_tell_failed_from_not_applicable(stored, cli):
    lines = {line.split()[2]: line for line in cli("evals").out.splitlines()}
    assert "failed" in lines["one"] and "judge (HTTP <429>)" in lines["one"]
    assert "failed" not in lines["skipped"]
    assert "never failed  KeyError" in cli("sessions", "two").out
    assert "never - - - - 0 of 4 1" in " ".join(cli("evals", "--aggregate").out.split())


def test_csv_has_them(stored, cli):
    stats = csv.DictReader(cli("evals", "--aggregate", "--csv").out.splitlines())
    assert [row["failed"] for row in stats] == ["2", "1", "0"]
    newest = next(csv.DictReader(cli("evals", "--csv").out.splitlines()))
    assert newest["failed_scorers"] == "judge (timed out); never (KeyError)"


def test_pages_show_them(stored, call):  # noqa: F811
    listed = call("/?incomplete=true&agent=&status=").text
    assert listed.count(">failed<") == 3 and "id=skipped" not in listed
    assert "HTTP &lt;429&gt;" in listed and "HTTP &lt;429&gt;" in call("/session?id=one").text
    assert "Failed: judge (was down)" in call("/session?id=mended").text
    charts = call("/evaluations").text
    assert "1 of 4, 2 failed" in charts and "failed on 1 session." in charts


def test_they_go_with_their_session(stored, cli, db):
    cli("delete", "one", "two", "mended")
    with db.read() as tx:
        assert tx.all("SELECT * FROM failures") == []


@pytest.mark.parametrize(
    ("failed", "errors"),
    [
        ("", None),
        (" Failed: a (KeyError).", {"a": "KeyError"}),
        (" Failed: a (429 (busy); wait.); b c (x).", {"a": "429 (busy); wait.", "b c": "x"}),
    ],
)
def test_the_migration_reads_them_from_a_summary(location, failed, errors):
    old = Database(location, Schema("store", (format_1.STEP,)))
    with old.write() as tx:
        tx.run(
            "INSERT INTO evaluations VALUES (1, 'default', 1, 1, 0, 0, 'u', 's', 'a', 'e', 'done',"
            " NULL, 1, 0, 0, 0, NULL, :summary, NULL, NULL)",
            summary=f"1 of 3 scorers gave a score.{failed}",
        )
    old.close()
    db = open_store(location)
    with db.read() as tx:
        assert list_evaluations(tx, Filter("default"), 1).rows[0]["errors"] == errors
        assert [it["key"] for it in aggregate(tx, Filter("default"))["score_stats"]] == list(
            errors or ()
        )
    db.close()


@pytest.mark.clients
def test_fp_shows_a_key_that_only_failed(stored, location, tmp_path):
    with fp_against_serve(tmp_path, "--db", location) as fp:
        stats = fp("evals --aggregate")["score_stats"]
    assert [(it["key"], it["avg"], it["failed"]) for it in stats][1] == ("never", None, 1)
