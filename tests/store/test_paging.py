import pytest

from evaluator.store import open_store, sessions
from evaluator.store.filters import Filter, FilterError

from ..support.data import START, ended, put
from ..support.listings import all_pages


def test_rows_of_one_instant_are_each_listed_once(db):
    put(db, [it for n in range(7) for it in ended(f"s{n}")])
    with db.read() as tx:
        rows = all_pages(tx, sessions.list_sessions, Filter("default"), 2)
    assert sorted(it["session_id"] for it in rows) == [f"s{n}" for n in range(7)]


@pytest.mark.parametrize("cursor", ["1", "1_2_3", "1_x", "1_2.5", "nan_1", f"{10**19}_1"])
def test_a_cursor_of_another_shape_is_refused(db, cursor):
    with db.read() as tx, pytest.raises(FilterError, match="cursor: "):
        sessions.list_sessions(tx, Filter("default"), 1, cursor)


def test_a_late_page_within_a_time_range_costs_no_more_than_an_early_one(tmp_path):
    db, wanted = open_store(tmp_path / "a.db"), Filter("default", (), START, 2 * START)
    put(db, [it for n in range(500) for it in ended(f"s{n}", n)])

    def steps(skipped):
        taken = []
        with db.read() as tx:
            cursor = sessions.list_sessions(tx, wanted, skipped).next_cursor
            tx._connection.set_progress_handler(lambda: taken.append(1), 10)
            sessions.list_sessions(tx, wanted, 1, cursor)
            tx._connection.set_progress_handler(None, 0)
        return len(taken)

    assert steps(490) < 2 * steps(1)
    db.close()
