from ...support.spans import agent, span
from .reading import payloads, session


def test_an_exception_is_the_outcome_and_never_the_answer():
    raised = ("exception", {"exception.type": "a.Boom", "exception.message": "broke"})
    found = session(agent("clerk", 0, 9, None, {"output.value": "Boom"}, error="", events=[raised]))
    assert (found.outcome, found.final_answer) == ("error", None)
    assert found.end_event.payload["error"] == "broke"


def test_metadata_has_the_resource_the_root_and_its_json():
    root = agent("clerk", 0, 9, attributes={"user.id": "u", "metadata": '{"plan": "pro"}'})
    wanted = {"user.id": "u", "plan": "pro", "service.name": "shop"}
    assert wanted.items() <= session(root).metadata.items()


def test_other_spans_keep_their_attributes_but_steps_lose_their_copies_of_the_state():
    root, state = agent("clerk", 0, 9), {"input.value": "x" * 999, "own": 1}
    search = span("search", 1, 2, root, {"openinference.span.kind": "RETRIEVER"} | state)
    step = span("step", 3, 4, root, {"openinference.span.kind": "CHAIN"} | state)
    kept = [it["attributes"] for it in payloads(session(root, search, step), "span")]
    assert kept == [search.attributes, {"own": 1}]
