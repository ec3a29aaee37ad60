import random

import pytest

from evaluator.store import event_scans
from evaluator.store.filters import Filter
from evaluator.store.search import Words

from ..support.data import line, put


@pytest.mark.parametrize("ascending", [False, True])
def test_pages_and_totals_agree_with_a_plain_count(db, monkeypatch, ascending):
    monkeypatch.setattr(event_scans, "_BATCH", 7)
    rng = random.Random(2)
    lines = [
        line(
            f"s{rng.randrange(9)}",
            "error",
            n,
            error_type=rng.choice("AB"),
            message=rng.choice(["Él", "no"]),
        )
        for n in range(80)
    ]
    put(db, lines)
    expected = [
        it["session_id"] for it in lines if (it["error_type"], it["message"]) == ("A", "Él")
    ]
    with db.read() as tx:
        scan = event_scans.Scan(tx, Filter("default"), ["A"], [Words("éL")], lambda size: None)
        pages = [scan.page(3, None, ascending)]
        while pages[-1].next_cursor:
            pages.append(scan.page(3, pages[-1].next_cursor, ascending))
        totals = scan.totals()
    assert [it.session_id for page in pages for it in page.rows] == expected[
        :: 1 if ascending else -1
    ]
    assert (totals["total"], totals["sessions"]) == (len(expected), len(set(expected)))


def test_names_stay_within_their_organization(db):
    put(db, [line("s", "tool_use", tool_name="ours")])
    put(db, [line("s", "tool_result", tool_name="theirs")], org="other")
    with db.read() as tx:
        assert event_scans.call_names(tx, "default", "tool") == ["ours"]
        assert event_scans.event_types(tx, "default") == ["tool_use"]
