from evaluator.ingest.otlp.flattened import flat_items, unflattened


def read(fields):
    return [unflattened(item) for item in flat_items(fields, "m")]


def test_items_come_in_the_order_of_their_numbers():
    assert read({"m.10": "c", "m.9": "b", "m.0": "a", "m.size": 3, "mm.1": "x"}) == ["a", "b", "c"]


def test_names_become_objects_and_numbers_become_lists():
    fields = {"m.0.calls.1.id": "b", "m.0.calls.0.id": "a", "m.0.own": {"0": 1}}
    assert read(fields) == [{"calls": [{"id": "a"}, {"id": "b"}], "own": {"0": 1}}]


def test_a_withheld_value_is_unknown():
    assert read({"m.0.content": "__REDACTED__"}) == [{"content": None}]
