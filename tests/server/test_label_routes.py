import json
from urllib.parse import quote

import pytest

from ..store.test_labels import stored
from ..support.data import ended, put
from .test_api import ODD, call, new_key  # noqa: F401


@pytest.fixture
def post(db, call):  # noqa: F811
    put(db, ended("s"))

    def post(body, key="admin", session_id="s"):
        text = body if isinstance(body, str) else json.dumps({"name": "ok", "value": True} | body)
        return call(f"POST /v1/sessions/{quote(session_id, safe='')}/labels", text, key)

    return post


def test_a_key_that_may_only_label_reads_nothing_else(db, call, post):  # noqa: F811
    put(db, ended(ODD))
    key = new_key(db, "app", permissions=["labels:add"])
    reply = post({"value": 4, "note": "quick"}, key, ODD).json
    assert (
        reply.items() >= {"session_id": ODD, "value": 4, "note": "quick", "author": "app"}.items()
    )
    assert call("/v1/labels").json == {"labels": [reply], "next_cursor": None}
    assert call("/v1/labels", key=key).status == 403


def test_labelling_needs_the_permission_and_the_organization(db, post):
    assert post({}, new_key(db, "reader", permissions=["evaluations:read"])).status == 403
    assert post({}, new_key(db, "stranger", "other")).status == 404
    assert stored(db) == []


def test_end_users_are_kept_apart_from_keys(db, post):
    key = new_key(db, "app")
    new_key(db, "app/taken")
    for author, value in (("admin", True), ("u2", True), ("u2", False)):
        post({"author": author, "value": value}, key)
    assert post({"author": "taken"}, key).status == 400
    assert stored(db, "author", "value") == [("app/admin", True), ("app/u2", False)]


def test_a_bad_body_is_refused_with_its_cause(db, post):
    for body, start in [
        *((text, "expected a JSON object") for text in ("", "[]", "[" * 9999)),
        *(({"name": it}, "name:") for it in (None, " ", "a=b", "x" * 101)),
        *(({"value": it}, "value:") for it in (None, "pass", float("nan"), 10**400)),
        *(({"note": it}, "note:") for it in (1, "x" * 2001)),
        *(({"author": it}, "author:") for it in (1, "", "x" * 129)),
        ({"is_random": True}, "is_random: not supported"),
    ]:
        reply = post(body)
        assert reply.status == 400 and reply.json["error"].startswith(start), body
    assert stored(db) == []


def test_text_that_a_database_refuses_is_spelled_out(post):
    reply = post({"name": "a\0", "note": "\ud800", "author": "\ud800\0"}).json
    assert (reply["name"], reply["note"]) == ("a\\x00", "\\ud800")


@pytest.mark.parametrize("test", ["=pass", "ok=", "ok=good", "ok=5..1", "ok=nan", "ok=a:1..2"])
def test_an_unclear_filter_is_refused(call, test):  # noqa: F811
    assert "expected NAME" in call(f"/v1/sessions?label={test}").json["error"]
