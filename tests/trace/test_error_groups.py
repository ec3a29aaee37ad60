import random
import time
import uuid

import pytest

from evaluator.trace.error_groups import MAX_LENGTH, group_of

TRACEBACK = """Traceback (most recent call last):
  File "/app/tools.py", line 12, in run
    pay(order)
ValueError: order 17 is closed
"""


@pytest.mark.parametrize(
    ("message", "group"),
    [
        ("lock timeout on row 4711", "lock timeout on row N"),
        ("lock timeout on row 429", "lock timeout on row N"),
        ("row 404 not found", "row N not found"),
        ("order ORD-77a1 is -1,200.50 short.", "order N is N short."),
        ("expired at 2026-03-01T10:00:00.5+02:00", "expired at N"),
        ("retry after Tue, 03 Mar 2026 10:00:00 GMT", "retry after N GMT"),
        ("no user 'bob', and can't ask \"Ann Lee\"", "no user 'N', and can't ask 'N'"),
        ("no mailbox ann@example.com", "no mailbox N"),
        ("GET /orders/81/items failed", "GET /orders/N/items failed"),
        ("rows 1, 2, 3 are locked", "rows N are locked"),
        ("订单4711不存在", "订单N不存在"),
        ("HTTP 429 after 3 tries", "HTTP 429 after N tries"),
        ("503 Service Unavailable", "503 Service Unavailable"),
        ("Server error '502 Bad Gateway' for 'x'", "Server error '502 Bad Gateway' for 'N'"),
        (
            '{"code": 500, "message": "no user \'bob\'", "who": "bob"}',
            '{"code": 500, "message": "no user \'N\'", "who": \'N\'}',
        ),
        (TRACEBACK, "ValueError: order N is closed"),
        ("TypeError: x is null\n    at run (a.js:1:2)", "TypeError: x is null"),
        ("\x1b[31mdenied\x1b[0m\n", "denied"),
        (" ", "error"),
    ],
)
def test_what_varies_is_masked(message, group):
    assert group_of(message) == group


def test_random_ids_make_one_group():
    rng = random.Random(1)
    messages = (
        f"job {uuid.UUID(int=rng.getrandbits(128))} for ORD-{rng.getrandbits(16):04x}"
        f" at {rng.getrandbits(32):08x} took {rng.random() * 900:.1f}ms"
        for _ in range(3000)
    )
    assert set(map(group_of, messages)) == {"job N for N at N took N"}


@pytest.mark.parametrize("piece", ["a", " '", '"error": "', "1-", "\n ", "\0\ud800", "a_", "\\"])
def test_any_text_gives_one_short_storable_line_quickly(piece):
    began = time.process_time()
    group = group_of(piece * 10**6)
    assert time.process_time() - began < 0.5
    assert 0 < len(group) <= MAX_LENGTH and group.isprintable()
