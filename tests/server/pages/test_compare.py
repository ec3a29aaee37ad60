import pytest

from evaluator.store import keys, open_store
from evaluator.times import SECOND, format_time

from ...support.dashboard import Dashboard, text
from ...support.data import START, ended, line, put
from ...support.operator import finish
from ...support.processes import serving
from ..test_access import Visitor

AT = f"/compare?at={format_time(START + 60 * SECOND)}"
MARKUP = "<i>`eu`"
IN_EUROPE = {f"s{n}" for n in range(60, 120, 3)}
LOCKED = {f"s{n}" for n in range(61, 120, 4)} - IN_EUROPE


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    path = tmp_path_factory.mktemp("compare") / "store.db"
    db = open_store(path)
    for n in range(120):
        put(db, ended(f"s{n}", n, region="us" if n % 3 else MARKUP, release=n // 60))
        if f"s{n}" in LOCKED:
            failure = {"tool_name": "ledger", "error": f"lock timeout on row {n}"}
            put(db, [line(f"s{n}", "tool_result", n + 0.5, **failure)])
    finish(db, lambda name: {"q": float(name not in IN_EUROPE | LOCKED)})
    put(db, [line("open", "agent_start", 130, release=1)])
    with db.write() as tx:
        limited = keys.create(tx, "default", "results", ["evaluations:read"])
    db.close()
    with serving("--db", path, env={"EVALUATOR_ADMIN_KEY": "key"}) as running:
        running.limited = limited
        yield running


@pytest.mark.parametrize("path", [AT, "/compare?key=q&between=release=0,1"])
def test_each_cause_links_to_its_sessions_on_the_worse_side(server, path):
    visitor = Visitor(server, "key")
    links = visitor.find(path, r'href="([^"]*)">All of them')
    listed = [set(visitor.find(it, r"/session\?id=(\w+)")) for it in links]
    assert listed == [IN_EUROPE, LOCKED]
    assert "<i>" not in visitor.send(path).text


@pytest.mark.parametrize("facet", ["model", "version"])
def test_a_model_or_an_evaluator_version_links_to_its_sessions(db, facet):
    for name, numbers in (("good", [*range(60), *range(60, 120, 2)]), ("bad", range(61, 120, 2))):
        named = {"model": "good", "version": "good", facet: name}
        for n in numbers:
            call = line(f"s{n}", "model_response", n + 0.5, model=named["model"])
            put(db, [*ended(f"s{n}", n), call])
        finish(db, lambda _, name=name: {"q": float(name == "good")}, version=named["version"])
    site = Dashboard(db)
    (link,) = (it.get("href") for it in site.open(AT).iter("a") if text(it) == "All of them")
    assert site.listed(link) == {f"s{n}" for n in range(61, 120, 2)}


def test_a_session_with_no_result_yet_is_mentioned(server):
    assert "leaves out 1 session with no result" in Visitor(server, "key").send(AT).text


def test_a_key_that_unscored_sessions_could_fail_is_named(db):
    put(db, [it for n in range(40, 80) for it in ended(f"s{n}", n)])
    finish(db)
    put(db, [line(f"crashed{n}", "agent_start", 90) for n in range(10)])
    assert "could still fail quality." in text(Dashboard(db).open(AT))


def test_metadata_and_errors_need_events_read(server):
    visitor = Visitor(server, server.limited)
    page = visitor.send(AT).text
    assert "regressed" in page and "region" not in page and "ledger" not in page
    for path in ("/compare?between=release=0,1", f"{AT}&pair_by=region"):
        assert visitor.send(path).status == 403


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/compare", 200, "Choose two sides"),
        (f"{AT}&agent=nobody", 200, "Nothing matches"),
        ("/compare?at=noon", 400, "at: "),
        (f"{AT}&between=release=0,1", 400, "not both"),
    ],
)
def test_a_page_with_nothing_to_compare_says_why(server, path, status, words):
    reply = Visitor(server, "key").send(path)
    assert reply.status == status and words in reply.text
