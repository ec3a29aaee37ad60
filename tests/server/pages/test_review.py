"""Review over HTTP, against a real `serve`."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from evaluator.store import erasure, keys, labels, sampling
from evaluator.store.filters import Filter

from ...support.dashboard import parse, text
from ...support.data import ended, line, put
from ...support.operator import finish
from ..test_access import Visitor, started

REVIEW = "/review?name=good"
ALL = {f"s{n}" for n in range(8)}


@pytest.fixture
def server(db, location):
    for n in range(8):
        put(db, ended(f"s{n}", n, agent="ab"[n % 2]))
        put(db, [line(f"s{n}", "tool_use", n, agent="ab"[n % 2], input="gave up" * (n > 5))])
    finish(db, lambda name: {"secret_score": float(f"0.7{name[1]}")})
    with started(location, EVALUATOR_ADMIN_KEY="admin") as running:
        yield running


class View:
    def __init__(self, visitor, path=REVIEW):
        self.visitor, reply = visitor, visitor.send(path)
        assert reply.status == 200, reply.text
        self.markup, self.tree = reply.text, parse(reply.text)
        self.shown, self.last = self.text_of("shown"), self.text_of("last")
        self.counts = [text(it) for it in self.tree.findall(".//*[@id='progress']/li")]

    def text_of(self, name):
        return next((text(it) for it in self.tree.findall(f".//*[@id='{name}']")), None)

    def answer(self, answer, by=None, **more):
        form, by = self.tree.find(".//form[@class='answers']"), by or self.visitor
        csrf = by.form()["csrf"] if by is not self.visitor else form.find("input").get("value")
        return by.send(form.get("action"), {"csrf": csrf, "answer": answer, **more}).status

    def back(self):
        return View(self.visitor, self.tree.find(".//a[@aria-keyshortcuts='b']").get("href"))


def person(server, db, name, permissions=keys.PERMISSIONS):
    with db.write() as tx:
        key = keys.create(tx, "default", name, permissions)
    return Visitor(server, key)


def stored(db):
    with db.read() as tx:
        return labels.selected(tx, Filter("default"), "good")


def work(visitor, path=REVIEW):
    seen = []
    while (view := View(visitor, path)).shown:
        assert view.answer("pass") == 303
        seen.append(view.shown)
    return seen


def test_scores_appear_only_after_the_label_and_the_counts_follow(server, db):
    visitor = Visitor(server, "admin")
    first = View(visitor)
    assert "secret_score" not in first.markup and first.counts == ["0 done", "8 left"]
    assert View(visitor).shown == first.shown
    first.answer("skip")
    second = View(visitor)
    assert "secret_score" not in second.markup
    second.answer("fail")
    third = View(visitor)
    assert third.last == f"Last{second.shown}failsecret_score 0.7{second.shown[1]}"
    assert third.markup.count("secret_score") == 1
    assert third.counts == ["1 done", "1 skipped", "6 left"]
    assert set(work(visitor)) == ALL - {first.shown, second.shown}
    assert work(Visitor(server, "admin")) == [first.shown]


def test_people_who_share_a_key_label_each_session_once(server, db):
    put(db, [it for n in range(8, 40) for it in ended(f"s{n}", n)])
    with ThreadPoolExecutor() as pool:
        shares = pool.map(work, [Visitor(server, "admin") for _ in range(4)])
    seen = [it for share in shares for it in share]
    assert sorted(seen) == sorted(it.session_id for it in stored(db))
    assert len(seen) == 40


def test_a_claim_expires_and_a_late_answer_is_kept(server, db):
    ann, bob = person(server, db, "ann"), person(server, db, "bob")
    held = View(ann)
    assert set(work(bob)) == ALL - {held.shown}
    assert "Others are looking at the last 1 session" in View(bob).markup
    with db.write() as tx:
        tx.run("UPDATE turns SET claimed_until = :now - 1", now=tx.now)
    assert View(bob).shown == held.shown
    assert View(ann).shown is None
    held.answer("fail")
    assert [(it.session_id, it.value) for it in stored(db) if it.author == "ann"] == [
        (held.shown, 0)
    ]


def test_a_second_tab_or_submit_touches_only_the_session_that_it_showed(server, db):
    visitor = Visitor(server, "admin")
    with ThreadPoolExecutor() as pool:
        tabs = list(pool.map(View, [visitor] * 4))
    assert len({it.shown for it in tabs}) == 1
    for tab, answer in zip(tabs, ("pass", "pass", "fail", "skip"), strict=True):
        assert tab.answer(answer) == 303
        assert View(visitor).counts == ["1 done", "7 left"]
    assert [(it.session_id, it.value) for it in stored(db)] == [(tabs[0].shown, 0)]


def test_back_changes_earlier_answers_and_keeps_the_place(server, db):
    visitor, seen = Visitor(server, "admin"), []
    for note in ("</textarea>é", ""):
        seen.append(View(visitor))
        seen[-1].answer("pass", note=note)
    waiting = View(visitor)
    first = waiting.back().back()
    assert (first.shown, first.tree.find(".//textarea").text) == (seen[0].shown, "</textarea>é")
    first.answer("fail")
    assert {it.session_id: it.value for it in stored(db)} == {seen[0].shown: 0, seen[1].shown: 1}
    assert View(visitor).shown == waiting.shown


@pytest.mark.parametrize(
    ("query", "numbers", "is_random"),
    [
        ("agent=a&from=2020-01-01", "0246", True),
        ("score=secret_score:..0.71", "01", False),
        ("text=gave+up", "67", False),
        ("id=s3", "3", False),
    ],
)
def test_the_filter_decides_whether_labels_are_random(server, db, query, numbers, is_random):
    visitor, path = Visitor(server, "admin"), f"{REVIEW}&{query}"
    assert ("Not a random sample" not in View(visitor, path).markup) == is_random
    assert sorted(work(visitor, path)) == [f"s{n}" for n in numbers]
    assert View(visitor, path).counts == [f"{len(numbers)} done", "0 left"]
    assert {bool(it.drawn_from) for it in stored(db)} == {is_random}


def test_a_wider_sample_takes_in_earlier_work_without_bias(server, db):
    def sample():
        drawn = ((it.session_id, sampling.read(it.drawn_from)) for it in stored(db))
        return {name for name, populations in drawn if any(not it.limits for it in populations)}

    visitor = Visitor(server, "admin")
    work(visitor, f"{REVIEW}&agent=a")
    work(visitor, f"{REVIEW}&id=s1")
    assert sample() == set()
    assert sorted(work(visitor)) == ["s1", "s3", "s5", "s7"]
    assert sample() == ALL


def test_a_second_opinion_is_on_what_others_labelled(server, db):
    ann, bob = person(server, db, "ann"), person(server, db, "bob")
    first, path = work(ann, f"{REVIEW}&agent=b"), f"{REVIEW}&opinion=second"
    assert work(ann, path) == []
    assert View(bob, path).counts == ["0 done", "4 left"]
    assert sorted(work(bob, path)) == sorted(first)
    assert View(bob, path).counts == ["4 done", "0 left"]
    assert {(it.author, bool(it.drawn_from)) for it in stored(db)} == {
        ("ann", True),
        ("bob", False),
    }


def test_bad_answers_are_refused(server, db):
    visitor = Visitor(server, "admin")
    view = View(visitor)
    assert [view.answer("maybe"), view.answer("pass", note="x" * 2001)] == [400, 400]
    assert view.answer("pass", csrf="old") == 403
    assert view.answer("pass", by=Visitor(server, "admin")) == 404
    assert visitor.send("/review?name=a=b").status == 400
    erasure.delete(db, "default", [view.shown], "me")
    assert view.answer("pass") == 404
    assert stored(db) == [] and View(visitor).counts == ["0 done", "7 left"]


@pytest.mark.parametrize("lacking", ["labels:add", "events:read"])
def test_it_needs_to_read_and_to_label(server, db, lacking):
    visitor = person(server, db, "ann", [it for it in keys.PERMISSIONS if it != lacking])
    assert visitor.send(REVIEW).status == 403


def test_the_labels_name_has_the_focus_only_until_it_is_given(server):
    visitor, focused = Visitor(server, "admin"), ".//input[@autofocus]"
    assert View(visitor, "/review").tree.find(focused).get("name") == "name"
    assert View(visitor).tree.find(focused) is None  # Or P and F would be typed into it.
