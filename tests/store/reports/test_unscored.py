from evaluator.store.filters import Filter
from evaluator.store.reports.splits import split_between
from evaluator.store.reports.unscored import about_unscored

from ...support.data import ended, put
from ...support.operator import finish


def test_a_session_is_left_out_until_it_has_a_result(db):
    split = split_between(Filter("default"), "release=1,2", "between")
    put(db, ended("a", 0, release=1) + ended("b", 1, release=2) + ended("c", 2, release=3))
    with db.read() as tx:
        assert about_unscored(tx, split) == "This leaves out 2 sessions with no result yet."
    finish(db)
    with db.read() as tx:
        assert about_unscored(tx, split) is None
