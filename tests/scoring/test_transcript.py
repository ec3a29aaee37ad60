import random

from evaluator.scoring.transcript import fit, transcript_entries
from evaluator.testing import answer, ask, end, event, start, tool

from ..support.sessions import CHILD, result, session


def test_each_step_is_one_entry_in_the_order_of_its_event():
    view = session(
        start("Refund"),
        ask("Order\n7"),
        tool("find", {"order": 7}, error="gone"),
        event("error", message="slow"),
        answer("aside", **CHILD),
        result("done", "lost", "9"),
        end(),
    )
    assert transcript_entries(view) == [
        "goal: Refund",
        "user: Order\n  7",
        'tool call: find {"order": 7}',
        "tool find failed: gone",
        "error: slow",
        "assistant (in child): aside",
        "tool call: lost (arguments not recorded)",
        "tool lost returned: done",
        "end: outcome success.",
    ]


def test_any_transcript_fits_its_budget_and_keeps_both_ends():
    rng = random.Random(4)
    for _ in range(300):
        entries = [
            f"{n}:{'x' * int(rng.paretovariate(0.5) % 9000)}." for n in range(rng.randint(2, 99))
        ]
        limit = rng.randint(500, 5000)
        shown = fit(entries, limit)
        assert len(shown) <= limit
        assert shown.startswith("0:") and shown.split("\n")[-1].startswith(f"{len(entries) - 1}:")
