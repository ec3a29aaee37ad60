import itertools
import json
import random
from contextlib import contextmanager

import pytest

from evaluator.db import DatabaseError
from evaluator.ingest import gather, read_paths
from evaluator.store import batches, intake
from evaluator.store.intake import ingest

from ..support.data import ended, line, put
from ..support.operator import export, finish, results, without_ids
from ..support.processes import EXAMPLES


def test_the_key_is_read_once_for_many_uploads(db, monkeypatch):
    reads = []
    monkeypatch.setattr(intake, "key_in", lambda tx: reads.append(tx) or b"key")
    assert [put(db, ended(name)) for name in "abc"] == [2, 2, 2] and len(reads) == 1


def test_the_store_sends_what_score_sends_and_a_second_ingest_changes_nothing(db, tmp_path):
    untimed = tmp_path / "chat.json"
    untimed.write_text(json.dumps({"id": "chat", "m": [{"role": "user", "content": "yes"}] * 2}))

    def read():
        return read_paths([EXAMPLES, untimed], pytest.fail)

    assert ingest(db, "default", read(), pytest.fail).added > 1000
    finish(db)
    before = len(results(db)), export(db, "chat")
    assert ingest(db, "default", read(), pytest.fail).added == 0
    finish(db)
    assert (len(results(db)), export(db, "chat")) == before
    for header, body in gather(read_paths([EXAMPLES], pytest.fail), pytest.fail):
        assert without_ids(export(db, header.session_id)) == without_ids(body)


def test_any_order_batching_and_replay_gives_the_same_session(db):
    rng = random.Random(8)
    for number in range(25):
        kinds = [
            rng.choice(
                [
                    ("agent_start", {}),
                    ("agent_start", {"parent_id": "a"}),
                    ("agent_end", {}),
                    ("error", {}),
                ]
            )
            for _ in range(12)
        ]
        lines = [
            line(f"s{number}", kind, at, rng.choice("ab"), **more)
            for at, (kind, more) in enumerate(kinds)
        ]
        put(db, lines, org="ordered")
        arriving = rng.sample(lines, 12) + [
            dict(reversed(it.items())) for it in rng.sample(lines, 5)
        ]
        assert sum(put(db, arriving[at : at + 4]) for at in range(0, 17, 4)) == 12
        assert without_ids(export(db, f"s{number}")) == without_ids(
            export(db, f"s{number}", "ordered")
        )


def test_awkward_values_are_stored_and_exported_with_their_batch(db):
    odd = line(
        "s\0\ud800",
        "tool_result",
        0.5,
        "a\0",
        tool_name="\ud800\0",
        output=["\0", "\ud800", float("nan")],
        input_tokens=10**30,
    )
    assert put(db, [odd, *ended("s\0\ud800"), *ended("other")]) == 5
    payload = json.loads(export(db, "s\0\ud800"))["events"][1]["payload"]
    assert payload["output"] == ["\0", "\ud800", None]


@pytest.mark.parametrize("failing", [1, 2])
def test_a_commit_that_fails_while_the_next_batch_is_read_is_raised(db, monkeypatch, failing):
    write, numbers = db.write, itertools.count(1)

    @contextmanager
    def failing_write():
        with write() as tx:
            yield tx
            if next(numbers) == failing:
                raise DatabaseError("the disk is full")

    monkeypatch.setattr(batches, "_MOST_EVENTS", 2)
    monkeypatch.setattr(db, "write", failing_write)
    with pytest.raises(DatabaseError, match="the disk is full"):
        put(db, ended("a") + ended("b"))
    assert put(db, ended("a") + ended("b")) == 4 - 2 * (failing - 1)
