from evaluator.store.filters import Filter
from evaluator.store.reports.comparison import causes_of_change
from evaluator.store.reports.splits import split_at
from evaluator.times import SECOND

from ...support.data import START, ended, line, put
from ...support.operator import finish


def causes(db, trouble, lower_is_better=False):
    """Of 80 sessions, every other one of the last 40 has the trouble and scores 0."""
    bad = {f"s{n}" for n in range(40, 80, 2)}
    for n in range(80):
        name = f"s{n}"
        fields, steps = trouble(name, n) if name in bad else ({}, [])
        put(db, ended(name, n, build=n // 40, **fields) + steps)
    finish(db, lambda name: {"q": float(name not in bad)})
    before, after, _ = split_at(Filter("default"), START + 40 * SECOND)
    with db.read() as tx:
        found = causes_of_change(
            tx, before.wanted, after.wanted, "q", lower_is_better=lower_is_better
        )
    assert all(len(bad.intersection(it["sessions"])) == 5 for it in found)
    return [(it["facet"], it["value"], it["share"]) for it in found]


def in_europe(name, second):
    return {"region": "eu"}, []


def test_metadata_is_a_cause(db):
    assert causes(db, in_europe) == [("meta.region", "eu", 1)]


def test_a_model_is_a_cause(db):
    def trouble(name, second):
        return {}, [line(name, "model_response", second + 0.5, model="small", content="Hi")]

    assert causes(db, trouble) == [("model", "small", 1)]


def test_an_error_whose_text_varies_is_one_cause(db):
    def trouble(name, second):
        failure = {"tool_name": "ledger", "error": f"lock timeout on row {second}"}
        return {}, [line(name, "tool_result", second + 0.5, **failure)]

    assert causes(db, trouble) == [("error", "ledger: lock timeout on row N", 1)]


def test_a_change_for_the_better_has_no_causes(db):
    assert causes(db, in_europe, lower_is_better=True) == []
