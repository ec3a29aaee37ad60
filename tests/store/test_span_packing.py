import random
from dataclasses import replace

from evaluator.store.span_packing import pack_spans, unpack_spans

from ..support import spans


def test_spans_come_back_whole_with_their_attributes_in_order():
    values = ["role" * 4000, "line\n" * 400, "é\ud800", "\udc00", "", [0], {"value": 1}, 0, None]
    odd = dict(zip("ihgfedcba", values, strict=True))
    first = spans.span("s", 0, 1, None, odd, events=[("empty", {}), ("odd", odd)])
    sent = [first, replace(first, attributes={}, resource=odd), *spans.turn("chat", 9)]
    back = list(unpack_spans(pack_spans(sent)))
    assert back == sent and list(back[0].attributes) == list(odd)


def test_a_long_history_is_kept_once():
    rng = random.Random(1)
    history = [spans.user(rng.randbytes(2000).hex()) for _ in range(50)]
    sent = [spans.chat(0, 1, None, history[:count]) for count in range(1, 51)]
    assert len(pack_spans(sent)) < 1.3 * len(pack_spans(sent[-1:]))
