import pytest

from evaluator.trace import merge

from ..support.data import line, put, realistic

PARTS = {"all": slice(None), "most": slice(5, None), "a few": slice(10, 13)}


@pytest.mark.parametrize("part", PARTS)
def test_a_replay_is_known_by_its_text_alone(db, monkeypatch, part):
    put(db, lines := realistic("s", 40))
    monkeypatch.setattr(merge, "canonical", pytest.fail)
    assert put(db, lines[PARTS[part]]) == 0


@pytest.mark.parametrize("part", PARTS)
def test_a_replay_in_another_spelling_is_known(db, part):
    put(db, lines := [line("s", "note", number // 3, number=number) for number in range(40)])
    assert put(db, [dict(reversed(it.items())) for it in lines[PARTS[part]]]) == 0


@pytest.mark.parametrize("others", [0, 40])
def test_only_the_copies_beyond_those_held_are_new(db, others):
    retry = line("s", "error")
    put(db, [retry] + [line("s", "note", number + 1) for number in range(others)])
    assert [put(db, [retry] * count) for count in (1, 3, 2, 4)] == [0, 2, 0, 1]
