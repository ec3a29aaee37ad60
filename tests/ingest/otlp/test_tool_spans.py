import json

import pytest

from ...support.spans import agent, asks, chat, span, tool, user
from .reading import calls, payloads, session


def test_bookkeeping_is_no_call_and_gives_the_final_answer():
    root = agent("clerk", 0, 9)
    llm, final = {"openinference.span.kind": "LLM"}, {"tool.name": "final_answer"}
    found = session(
        root,
        span("OpenAI._prepare_chat_with_tools", 1, 1, root, llm),
        chat(2, 3, root, None, asks("final_answer", "c", answer="Four.")),
        span("FinalAnswerTool", 4, 5, root, final | {"output.value": "Four."}),
    )
    assert (calls(found), found.final_answer) == ([], "Four.")
    assert len(payloads(found, "model_response")) == 1


def test_a_structured_answer_is_no_call():
    found = session(chat(0, 1, None, [user("Count.")], asks("final_result", "c", total=4)))
    assert (calls(found), found.final_answer) == ([], '{"total": 4}')


@pytest.mark.parametrize(
    "recorded",
    [
        {"gen_ai.tool.call.arguments": json.dumps('{"shelf": 4}')},
        {"input.value": '{"args": [], "kwargs": {"shelf": 4}}'},
        {"input.value": '{"input_str": "", "inputs": {"shelf": 4}, "kwargs": {}}'},
    ],
)
def test_arguments_are_unwrapped(recorded):
    assert calls(session(tool("drop", 0, 1, attributes=recorded))) == [("drop", {"shelf": 4}, None)]


@pytest.mark.parametrize(
    ("raised", "outcome"),
    [("langgraph.errors.GraphInterrupt", "paused"), ("asyncio.CancelledError", "cancelled")],
)
def test_an_interrupted_call_has_not_failed(raised, outcome):
    stopped = tool("drop", 0, 1, error="", events=[("exception", {"exception.type": raised})])
    (result,) = payloads(session(stopped), "tool_result")
    assert (result["outcome"], result.get("error")) == (outcome, None)
