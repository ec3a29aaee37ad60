import json
import random
import unicodedata

import pytest

from evaluator.store.search import matching

from ..support.data import line, put


def found(db, words):
    with db.read() as tx:
        names = dict(tx.all("SELECT id, session_id FROM sessions"))
        return {names[key] for key in matching(tx, list(names), words)}


def said(session_id, text, second=0):
    message = {"role": "user", "content": [{"type": "text", "text": text}]}
    return line(session_id, "model_request", second, messages=[message], request_id="req-7")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Die STRASSE", "straße"),
        ("ЖДИ денег", "жди Д"),
        ("cafe\u0301", "CAFÉ"),
        ("café", "cafe\u0301"),
        ("100% of a_b.*", "% of a_b.*"),
        ("in C:\\users\\u0041", "c:\\users\\u0041"),
        (json.dumps({"a": json.dumps({"b": 'Привет "😀"'})}), 'привет "😀"'),
        ("Failed: " + json.dumps({"why": "取消"}), "取消"),
        ("x" * 1000 + " on parole today", "parole to"),
    ],
)
def test_words_are_found_however_they_are_spelled(db, text, words):
    put(db, [said("yes", text), said("no", "cafe 100 of ab")])
    assert found(db, words) == {"yes"}


def test_arguments_outputs_and_errors_are_searched(db):
    put(
        db,
        [
            line("use", "tool_use", tool_name="t", input={"order_id": 90417}),
            line("result", "tool_result", tool_name="t", output=[{"id": "A90417"}]),
            line("error", "error", message="no order 90417"),
            line("goal", "agent_start", goal="Find 90417"),
            line("count", "model_response", input_tokens=90417),
            line("metadata", "agent_start", order="90417"),
        ],
    )
    assert found(db, "90417") == {"use", "result", "error", "goal"}


def test_our_own_names_ids_and_types_are_not(db):
    put(db, [said("chat", "hello")])
    for words in ("messages", "user", "text", "req-7", "chat", "model_request", "root"):
        assert found(db, words) == set(), words


def test_a_large_block_is_searched(db):
    put(db, [said("big", random.Random(0).randbytes(50_000).hex() + " needle")])
    assert found(db, "needle") == {"big"}


def test_it_agrees_with_a_plain_search(db):
    def fold(text):
        return unicodedata.normalize("NFC", text.casefold())

    rng = random.Random(1)
    bits = ["role", "ro", "le", "ole", "\r", "\n", '"', "\\", "/", "É", "e\u0301", "ß", "😀", " "]
    texts = {f"s{n}": ["".join(rng.choices(bits, k=9)) for _ in range(2)] for n in range(30)}
    for turn in range(2):
        put(db, [said(it, "x" * 1000 + texts[it][turn], turn) for it in texts])
    for _ in range(200):
        text = rng.choice(rng.choice(list(texts.values())))
        words = text[(at := rng.randrange(len(text))) : at + rng.randrange(1, 12)]
        expected = {it for it in texts if any(fold(words) in fold(one) for one in texts[it])}
        assert found(db, words) == expected, words
