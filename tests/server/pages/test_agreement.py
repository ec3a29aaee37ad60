import html
import re

import pytest

from ...support import labelled
from ...support.processes import serving
from ..test_access import Visitor

PATH = "/agreement?key=q&label=ok"
LINKS = r"/session\?id=(\w+)"


@pytest.fixture
def visitor(db, location):
    with serving("--db", location, env={"EVALUATOR_ADMIN_KEY": "key"}) as server:
        yield Visitor(server, "key")


def words(reply):
    main = reply.text.partition("<main")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", main)).split())


def test_the_page_has_the_figures_of_the_command(visitor, db, cli, location):
    labelled.fill(db)
    command = "agreement", "--db", location, "--score=q", "--json", "--pass-mark=3"
    it = cli(*command, "--label=stars").json
    text = words(visitor.send("/agreement?key=q&label=stars&pass_mark=3"))
    for expected in (
        "True pass rate {rate:.1%} 95% interval {low:.1%} to {high:.1%}".format(**it["estimate"]),
        "From {sessions} sessions, {sampled} of them".format(**it),
        "Coverage {coverage:.1%} {scored} of {labelled} labelled".format(**it),
        "failed on {failed} Accuracy {accuracy:.3f} A pass is q >= 0.5".format(**it),
        "Kappa {kappa:.3f}".format(**it),
        "AUC {auc:.3f}".format(**it),
        "tied on {tied} ".format(**it),
        "{correlation:.3f} Spearman's".format(**it),
        "{alpha:.3f} Krippendorff's alpha".format(**it["people"]),
        "on {unanimous} of the {shared} sessions".format(**it["people"]),
        "Pass {} {} Fail {} {}".format(*it["confusion"].values()),
        ">= {} accuracy {:.3f}, kappa {:.3f} It is fitted".format(*it["best_threshold"].values()),
    ):
        assert expected in text


def test_every_disagreement_is_linked_on_some_page(visitor, db):
    labelled.fill(db)
    first = f"{PATH}&threshold=2"
    (second,) = visitor.find(first, r'href="([^"]*)" class="button">Next')
    assert visitor.find(first, LINKS) + visitor.find(second, LINKS) == labelled.disagreements(2)


def test_a_page_with_little_to_show_says_why(visitor, db):
    assert "No sessions yet" in visitor.send("/agreement").text
    labelled.fill(db)
    labelled.give(db, "<i>", {"s1": [True, False]}, [])
    for path, status, expected in (
        ("/agreement", 200, "tied on every labelled session"),
        (f"{PATH}&meta=task%3D1", 200, "needs 22 more random labels"),
        (f"{PATH}&agent=nobody", 200, "No labels here"),
        (f"{PATH}&score=q:0.3..", 200, "not the agent's rate"),
        ("/agreement?key=q&label=stars", 200, "give a pass mark"),
        ("/agreement?key=typo&label=ok", 200, "has this score"),
        (f"{PATH}&threshold=nan", 400, "threshold: expected a number"),
    ):
        reply = visitor.send(path)
        assert reply.status == status and expected in words(reply)
        assert "<i>" not in reply.text


def test_the_link_to_review_keeps_the_label_and_only_the_filters_of_a_random_sample(visitor, db):
    labelled.fill(db)
    links = visitor.find(f"{PATH}&meta=task%3D1&status=done", r'Open <a href="([^"]*)"')
    assert [html.unescape(it) for it in links] == ["/review?meta=task%3D1&name=ok"]
