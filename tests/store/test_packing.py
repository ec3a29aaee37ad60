import json
import random

from evaluator.store.packing import cut, joined, pack, unpack


def test_any_texts_come_back_whole():
    rng = random.Random(4)
    for _ in range(100):
        words = ["role", "rol", "e", '"', "\r", "é", "x" * 400]
        texts = ["".join(rng.choices(words, k=rng.randrange(30))) for _ in range(9)]
        records = unpack(pack((n, cut(text)) for n, text in enumerate(texts)))
        assert [(n, joined(pieces)) for n, pieces in records] == list(enumerate(texts))


def test_a_history_too_long_for_zlib_to_see_again_is_kept_once():
    rng = random.Random(5)
    history = [{"role": "user", "content": rng.randbytes(2000).hex()} for _ in range(60)]
    requests = [json.dumps(history[:n]) for n in range(60)]
    assert len(pack((cut(text),) for text in requests)) < 1.5 * len(requests[-1])
