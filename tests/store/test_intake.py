from evaluator.store import intake

from ..support.data import ended, put


def test_the_key_is_read_once_for_many_uploads(db, monkeypatch):
    reads = []
    monkeypatch.setattr(intake, "key_in", lambda tx: reads.append(tx) or b"key")
    assert [put(db, ended(name)) for name in "abc"] == [2, 2, 2] and len(reads) == 1
