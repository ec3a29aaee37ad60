import pytest

from evaluator.store import erasure, metadata, refresh

from ..support.data import line, put


def start(session_id, second=0, **fields):
    return line(session_id, "agent_start", second, **fields)


def stored(db):
    refresh.catch_up(db)
    with db.read() as tx:
        names = dict(tx.all("SELECT id, session_id FROM sessions"))
        return {names[key]: it for key, it in metadata.of_sessions(tx, list(names)).items()}


def test_scalars_are_kept_under_dotted_names(db):
    fields = {"user": {"tier": 1.0, "paid": True}, "tags": ["a"], "none": None, "nul\0": "\0"}
    put(db, [start("a", goal="g", release="1.10", metadata=fields), start("b")])
    expected = {"release": "1.10", "user.tier": "1", "user.paid": "true", "nul\\x00": "\\x00"}
    assert stored(db) == {"a": expected, "b": {}}


def test_it_is_the_roots_even_when_that_arrives_late(db):
    put(db, [start("a", 1, agent="child", parent_id="root", tier="child")])
    assert stored(db) == {"a": {}}
    put(db, [start("a", 5, tier="resumed")])
    put(db, [start("a", 0, tier="first")])
    assert stored(db) == {"a": {"tier": "first"}}


@pytest.mark.parametrize("value", ["1.0", "é" * 128, "é" * 129, "\ud800" * 50])
def test_a_stored_value_can_be_used_as_a_filter(value):
    assert metadata.normalized(metadata.normalized(value)) == metadata.normalized(value)


def test_long_values_that_differ_at_the_end_stay_apart(db):
    put(db, [start(name, text="😀" * 5000 + name) for name in "ab"])
    found = stored(db)
    assert found["a"]["text"] == metadata.normalized("😀" * 5000 + "a") != found["b"]["text"]


def test_bookkeeping_gives_way_to_the_users_names(db):
    put(db, [start("a", metadata={**{f"process.{n}": n for n in range(99)}, "customer": "c"})])
    found = stored(db)["a"]
    assert (len(found), found["customer"]) == (metadata.MAX_NAMES, "c")


def test_offers_are_bounded_and_put_common_values_first(db):
    put(db, [start("old", retired="yes")])
    put(db, [start(f"s{n}", n + 1, user=n if n % 3 else "z", **{f"n{n}": 1}) for n in range(300)])
    put(db, [start("theirs", secret="x", user="y")], org="other")
    with db.read() as tx:
        names, values = metadata.names(tx, "default"), metadata.common_values(tx, "default", "user")
        assert (len(names), "user" in names, len(values), values[0]) == (200, True, 20, "z")
        assert metadata.common_values(tx, "default", "retired") == ["yes"]
        assert metadata.names(tx, "other") == ["secret", "user"]


def test_it_goes_with_its_session(db):
    put(db, [start("a", tier=1)])
    erasure.delete(db, "default", ["a"], "me")
    with db.read() as tx:
        assert metadata.names(tx, "default") == []
