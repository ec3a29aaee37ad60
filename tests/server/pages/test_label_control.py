from urllib.parse import urlencode

from ...store.test_labels import give, stored
from ...support.data import ended, put
from ..test_api import call  # noqa: F401


def test_the_form_gives_and_removes_only_ones_own(db, call):  # noqa: F811
    put(db, ended("s"))
    give(db, "s", True)

    def submit(**form):
        return call("POST /session/labels?id=s", urlencode({"name": "ok", **form})).status

    assert submit(verdict="fail", number="3") == 303
    assert stored(db, "author", "value") == [("a", True), ("admin", False)]
    assert [submit(verdict="number", number=it) for it in ("", "inf", "2.5")] == [400, 400, 303]
    assert stored(db, "author", "value") == [("a", True), ("admin", 2.5)]
    call("POST /session/labels/remove?id=s&name=ok", "")
    assert stored(db, "author") == [("a",)]
