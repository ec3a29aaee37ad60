import pytest

from evaluator.testing import answer, ask, end, event, tool

from ..support.sessions import CHILD, result, session, use


def empty_result(**more):
    return event("tool_result", tool_name="a", tool_call_id="1", **more)


@pytest.mark.parametrize(
    ("events", "how"),
    [
        ([empty_result(outcome="cancelled", error="CancelledError")], "cancelled"),
        ([empty_result(fw_incomplete=True)], "cancelled"),
        ([empty_result(), end("cancelled")], "cancelled"),
        ([empty_result(), event("human_wait"), event("agent_pause")], "paused"),
        ([empty_result(), answer("done"), end("cancelled")], None),
        ([empty_result(output="done"), end("cancelled")], None),
    ],
)
def test_an_interrupted_call_has_neither_succeeded_nor_failed(events, how):
    (call,) = session(use("a", "1"), events).tool_calls
    assert (call.interrupted, call.ok, call.error) == (how, how is None, None)


def test_a_resumed_call_is_one_call():
    paused = [use("a", "1"), empty_result(), event("agent_pause"), event("agent_resume")]
    (call,) = session(paused, use("a", "1"), result("x", "a", "1")).tool_calls
    assert (call.ok, call.output, call.use.id, call.duration_ms) == (True, "x", 1, 1000)


USE = {"type": "tool_use", "id": "1", "name": "drop", "input": {"shelf": 4}}
REFUSAL = {"type": "tool_result", "tool_use_id": "1", "content": "locked", "is_error": True}
HISTORY = [{"role": "assistant", "content": [USE]}, {"role": "user", "content": [REFUSAL]}]


@pytest.mark.parametrize("logged", [[USE], ""])
def test_with_no_tool_events_calls_come_from_the_messages(logged):
    view = session(ask("go"), answer(logged), event("model_request", messages=HISTORY))
    assert [(it.name, it.input, it.error) for it in view.tool_calls] == [
        ("drop", {"shelf": 4}, "locked")
    ]


def test_a_call_in_both_events_and_messages_counts_once():
    view = session(answer([USE]), tool("drop"), event("model_request", messages=HISTORY))
    assert len(view.tool_calls) == 1


def test_a_tool_that_the_provider_ran_counts_beside_logged_ones():
    ran = [{**USE, "type": "mcp_tool_use"}, {**REFUSAL, "type": "mcp_tool_result"}]
    calls = session(answer(ran), tool("local")).tool_calls
    assert [(it.name, it.ok) for it in calls] == [("drop", False), ("local", True)]


def resent(**more):
    return event("model_request", messages=HISTORY, **more)


@pytest.mark.parametrize(
    "events",
    [
        pytest.param([answer([USE]), resent(), answer("no"), resent()], id="asked again"),
        pytest.param([answer(""), resent(), answer("no"), resent()], id="only in the history"),
        pytest.param([answer([USE]), ask("A title?"), answer("T"), resent()], id="an aside"),
        pytest.param([answer([USE]), resent(**CHILD)], id="handed off"),
        pytest.param([answer(""), resent(), resent(**CHILD)], id="shown to a sub-agent"),
        pytest.param([answer([USE]), use("drop", "1"), resent()], id="no result event"),
        pytest.param([answer([USE]), result(None, "drop", "1", error="locked")], id="no use event"),
        pytest.param([use(None, "1"), result(None, "drop", "1", error="locked")], id="late name"),
    ],
)
def test_one_call_is_read_once_and_whole_however_it_is_spread(events):
    calls = session(ask("go"), events).tool_calls
    assert [(it.name, it.error) for it in calls] == [("drop", "locked")]


def test_a_call_that_a_model_makes_twice_with_one_id_is_two_calls():
    again = event("model_request", messages=HISTORY * 2)
    calls = session(ask("go"), answer([USE]), resent(), answer([USE]), again).tool_calls
    assert [it.error for it in calls] == ["locked", "locked"]


def test_a_result_in_the_messages_does_not_answer_a_later_call_with_its_id():
    first = answer([USE]), use("drop", "1"), result("x", "drop", "1"), resent()
    calls = session(ask("go"), first, answer([USE]), use("drop", "1")).tool_calls
    assert [it.result is not None for it in calls] == [True, False]


def test_the_calls_of_a_tool_that_is_never_logged_come_from_the_messages():
    view = session(tool("delegate"), ask("go", **CHILD), answer([USE], **CHILD), resent(**CHILD))
    assert [(it.name, it.ok) for it in view.tool_calls] == [("delegate", True), ("drop", False)]


def test_a_call_that_is_logged_under_another_id_and_name_counts_once():
    view = session(ask("go"), answer([USE]), tool("shop.drop", error="locked"), resent())
    assert [it.name for it in view.tool_calls] == ["shop.drop"]


def test_an_earlier_sessions_history_adds_no_call_to_the_logged_ones():
    assert [it.name for it in session(resent(), use("hung")).tool_calls] == ["hung"]


def test_a_result_that_is_logged_twice_is_no_second_call():
    view = session(use("a", "1"), result("x", "a", "1"), result("x", "a", "1"))
    assert (len(view.tool_calls), view.stray_results) == (1, [])
