from evaluator.store.span_packing import pack_spans, unpack_spans

from ..support import spans


def test_spans_come_back_whole_with_their_attributes_in_order():
    texts = ["role" * 400, "line\n" * 400, "é\ud800" * 400, "short", ["x" * 400], None]
    sent = [spans.span("s", 0, 1, None, zip("abcdef", texts, strict=True)), *spans.turn("chat", 9)]
    back = list(unpack_spans(pack_spans(sent)))
    assert back == sent and list(back[0].attributes) == list("abcdef")
