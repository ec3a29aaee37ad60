"""Keys, organizations and the advice on pages, against a real `serve`."""

import html
import http.client
import re
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlencode

import pytest

from evaluator.store import keys, open_store

from ..support.data import ended, ndjson, put
from ..support.operator import finish, jobs
from ..support.processes import run, serving, wait_for


class Reply(NamedTuple):
    status: int
    text: str
    cookie: str


class Visitor:
    """Keeps its cookie, and follows no redirect."""

    def __init__(self, server, key=None, org=""):
        self.port, self.cookie = server.port, ""
        self.first = key and self.send("/sign-in", {"key": key, "org": org})

    def send(self, path, form=None, **headers):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            method, body = ("GET", None) if form is None else ("POST", urlencode(form))
            connection.request(method, path, body, {"Cookie": self.cookie, **headers})
            reply = connection.getresponse()
            self.cookie = reply.getheader("Set-Cookie", self.cookie).split(";")[0]
            return Reply(reply.status, reply.read().decode(), self.cookie)

    def find(self, path, pattern):
        return [html.unescape(it) for it in re.findall(pattern, self.send(path).text)]

    def form(self):
        return {"csrf": self.find("/", r'name="csrf" value="(\w+)"')[0]}

    def command(self, path, word):
        (found,) = [it for it in self.find(path, 'class="command">(.*?)<') if f" {word} " in it]
        return found

    @property
    def org(self):
        return self.find("/", 'title="Organization">(.*?)<')[0]


@contextmanager
def started(location, **env):
    with serving("--db", location, env=env) as server:
        wait_for(lambda: "Dashboard and API" in server.log)
        yield server


@pytest.fixture
def server(db, location):
    with started(location, EVALUATOR_ADMIN_KEY="admin") as running:
        yield running


def new_key(db, org="default", permissions=keys.PERMISSIONS):
    with db.write() as tx:
        return keys.create(tx, org, "person", permissions)


def test_the_commands_on_pages_act_on_this_database_and_organization(tmp_path):
    path = tmp_path / "my data.db"
    (tmp_path / "PATH").write_bytes(ndjson(ended("theirs")))
    with closing(open_store(path)) as db, started(path) as server:
        visitor = Visitor(server, new_key(db, "acme"))
        for page in ("/evaluations", "/usage", "/queue"):
            assert visitor.command(page, "ingest") == visitor.command("/", "ingest")
        key = run("sh", "-c", visitor.command("/", "keys"), cwd=tmp_path).stdout.strip()
        with db.read() as tx:
            assert keys.find(tx, key.encode(), None).org == "acme"
        run("sh", "-c", visitor.command("/", "ingest"), cwd=tmp_path)
        assert "theirs" in visitor.send("/").text
        assert "No scores yet" in visitor.send("/evaluations").text
        finish(db, lambda _: None)
        run("sh", "-c", visitor.command("/queue", "re-evaluate"), cwd=tmp_path)
        assert [job["session_id"] for job in jobs(db, "acme")] == ["theirs"]
        assert "my data" not in visitor.send("/sign-in").text


def test_no_cookie_of_a_browser_outlives_its_sign_out(server):
    visitor = Visitor(server, "admin")
    old_form, first = visitor.form(), visitor.cookie
    second = visitor.send("/sign-in", {"key": "admin"}).cookie
    assert visitor.send("/sign-out", old_form, Origin="http://elsewhere.example").status == 403
    assert visitor.send("/").status == 200
    assert visitor.send("/sign-out", old_form).status == 303
    assert [visitor.send("/", Cookie=it).status for it in (first, second)] == [303, 303]


def test_serve_names_the_way_to_an_admin_key(db, location, cli):
    cli("keys", "create", "demo", "--db", location)
    with started(location) as server:
        assert "There is no admin key" in server.log and "keys create NAME --admin" in server.log
        assert "postgresql://" not in server.log
    key = cli("keys", "create", "owner", "--admin", "--db", location).out.strip()
    put(db, ended("theirs"), "acme")
    with started(location) as server:
        assert "no admin key" not in server.log
        assert "theirs" in Visitor(server, key, "acme").send("/").text


def test_an_admin_picks_from_every_organization(server, db):
    put(db, ended("theirs"), "acme")
    new_key(db, "Keyed")
    admin = Visitor(server, "admin")
    assert admin.find("/organizations", r'organizations\?org=(\w+)"') == [
        "acme",
        "default",
        "Keyed",
    ]
    form = admin.form()
    assert admin.send("/organizations?org=acme", form).status == 303
    assert admin.org == "acme"
    assert admin.send("/session/evaluate?id=theirs", form).status == 403


def test_only_an_admin_sees_or_changes_organizations(server, db):
    visitor = Visitor(server, new_key(db, "acme"))
    assert visitor.send("/organizations").status == 403
    assert visitor.send("/organizations?org=default", visitor.form()).status == 403
    assert visitor.org == "acme"


def test_a_slip_of_case_leads_to_the_organization_or_a_message(server, db):
    key = new_key(db, "acme")
    assert Visitor(server, "admin", "Acme").org == Visitor(server, key, "Acme").org == "acme"
    assert "No organization is named Acne; try acme" in Visitor(server, "admin", "Acne").first.text

    def ask(org):
        headers = {"Authorization": "Bearer admin", "X-AgentEye-Org": org}
        return Visitor(server).send("/v1/sessions", **headers)

    assert "spelled acme, not Acme" in ask("Acme").text and ask("new").status == 200
    new_key(db, "Acme")
    assert ask("Acme").status == 200 and Visitor(server, "admin", "Acme").org == "Acme"
    assert Visitor(server, "admin", "ACME").first.status == 400


def test_an_organization_that_is_not_evaluated_is_told_the_setting(db, location):
    put(db, ended("theirs"), "acme")
    finish(db, lambda _: None)
    with started(location, EVALUATOR_ORGS="default") as server:
        visitor = Visitor(server, new_key(db, "acme"))
        for page in ("/evaluations", "/queue"):
            text = visitor.send(page).text
            assert "EVALUATOR_ORGS does not include acme" in text
            assert "--app" not in text and "re-evaluate" not in text


def test_a_read_only_key_is_shown_no_link_that_it_cannot_open(server, db):
    put(db, ended("mine"))
    finish(db)
    visitor = Visitor(server, new_key(db, permissions=["evaluations:read"]))
    pages = ("/", "/evaluations", "/queue", "/session?id=mine", "/usage")
    links = {link for page in pages for link in visitor.find(page, 'href="(/[^"#]*)')}
    assert "/queue" in links and {visitor.send(link).status for link in links} == {200}


def test_queue_counts_the_failures_that_it_does_not_list(server, db):
    put(db, [event for number in range(130) for event in ended(f"s{number}")])
    finish(db, lambda name: {"quality": 1} if int(name[1:]) < 10 else None)
    text = Visitor(server, "admin").send("/queue").text
    assert "The newest 50 of 120 sessions." in text and text.count("/session?id=") == 50
