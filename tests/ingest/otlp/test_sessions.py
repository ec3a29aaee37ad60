"""Invented spans, and the sessions that a scorer then sees."""

import json
import random
import time
from dataclasses import replace

import pytest

from evaluator.ingest.otlp import read_session, session_of
from evaluator.ingest.otlp.conventions import NAMES
from evaluator.scoring import Session

from ...support.spans import (
    agent,
    answers,
    asks,
    chat,
    request_of,
    says,
    span,
    tool,
    turn,
    user,
)


def session(*spans):
    return Session(request_of(read_session("s", list(spans))))


def payloads(found, kind):
    return [event.payload for event in found.events if event.event_type == kind]


def talk(found):
    return [message.text for message in found.conversation]


def calls(found):
    return [(call.name, call.input, call.error) for call in found.tool_calls]


def test_the_outermost_span_names_the_session():
    root = span("request", 0, 9)
    outer = agent("clerk", 1, 8, root, {"gen_ai.conversation.id": "outer"})
    inner = agent("expert", 2, 7, outer, {"gen_ai.conversation.id": "inner"})
    assert session_of([inner, outer, root]) == "outer"


def test_a_trace_with_no_session_id_is_its_own_session():
    assert session_of([lone := chat(0, 1)]) == lone.trace_id


def test_a_trace_with_no_model_tool_or_agent_is_no_session():
    root = span("GET /", 0, 9, attributes={"session.id": "s"})
    embedding = chat(1, 2, root, attributes={"gen_ai.operation.name": "embeddings"})
    assert session_of([root, embedding]) is None


def test_a_session_id_is_fit_for_a_column():
    assert session_of(turn("\0" + "x" * 2000)) == "\\x00" + "x" * 1020


def test_a_turn_is_read_whole():
    found = session(*turn("s"))
    assert (found.agent_id, found.environment, found.outcome) == ("clerk", "prod", "success")
    assert (found.goal, found.final_answer, found.tokens) == ("Count the stock.", "Done.", 220)
    assert calls(found) == [("count", {"shelf": 0}, None)]
    assert found.request.ended_at == found.events[-1].ts


def test_a_lone_model_span_is_a_finished_turn():
    found = session(chat(0, 1, None, [user("Hi")], says("Hello")))
    assert (found.agent_id, found.ended, talk(found)) == ("shop", True, ["Hi", "Hello"])


@pytest.mark.parametrize("start", [2, 100])
def test_a_session_is_open_until_the_root_of_its_last_turn_comes(start):
    spans = turn("s") + turn("s", start=start)[1:]
    assert read_session("s", spans).header.ended_at is None
    assert len(session(*spans).tool_calls) == 2


def test_an_exception_is_the_outcome_and_never_the_answer():
    raised = ("exception", {"exception.type": "a.Boom", "exception.message": "broke"})
    found = session(agent("clerk", 0, 9, None, {"output.value": "Boom"}, error="", events=[raised]))
    assert (found.outcome, found.final_answer) == ("error", None)
    assert found.end_event.payload["error"] == "broke"


def test_metadata_has_the_resource_the_root_and_its_json():
    root = agent("clerk", 0, 9, attributes={"user.id": "u", "metadata": '{"plan": "pro"}'})
    wanted = {"user.id": "u", "plan": "pro", "service.name": "shop"}
    assert wanted.items() <= session(root).metadata.items()


def test_a_user_who_says_yes_twice_said_it_twice():
    first, reply = [user("yes")], says("Sure?")
    for second in (first, [*first, reply, user("yes")]):  # Without the history, and with it.
        found = session(chat(0, 1, None, first, reply), chat(2, 3, None, second, says("Done.")))
        assert talk(found) == ["yes", "Sure?", "yes", "Done."]


def test_a_retried_request_says_nothing_new():
    root = agent("clerk", 0, 9)
    tries = chat(1, 2, root, [user("Hi")], error="busy"), chat(3, 4, root, [user("Hi")], says("Yo"))
    found = session(root, *tries)
    assert [len(it["messages"]) for it in payloads(found, "model_request")] == [1, 0]
    assert [it.get("error") for it in payloads(found, "model_response")] == ["busy", None]


def test_a_shortened_history_repeats_nothing():
    assert talk(session(*turn("s", calls=6))) == ["Count the stock.", "Done."]


def test_what_was_not_captured_is_left_out():
    root = agent("clerk", 0, 9)
    found = session(root, chat(1, 2, root), tool("count", 3, 4, root))
    assert "messages" not in payloads(found, "model_request")[0]
    assert "input" not in payloads(found, "tool_use")[0]


def test_calls_that_nothing_recorded_are_unread():
    found = session(chat(0, 1, attributes={"gen_ai.response.finish_reasons": ["tool_calls"]}))
    assert payloads(found, "model_response")[0]["unread"] == ["tool calls that were not captured"]


def test_an_unknown_part_is_named_and_kept():
    reply = {"role": "assistant", "parts": [{"type": "teleport", "to": "Mars"}]}
    (response,) = payloads(session(chat(0, 1, None, [user("Go")], reply)), "model_response")
    assert "teleport" in response["unread"][0]
    assert "Mars" in json.dumps(response["raw"])


@pytest.mark.parametrize(
    ("name", "kind"),
    [("gen_ai.input.messages", "model_request"), ("gen_ai.output.messages", "model_response")],
)
def test_messages_that_were_cut_short_are_unread(name, kind):
    found = session(chat(0, 1, attributes={name: json.dumps([asks("drop", "c")], indent=1)[:60]}))
    assert "cut short" in payloads(found, kind)[0]["unread"][0]
    assert talk(found) == []


def test_a_reply_that_the_sdk_dropped_is_unread():
    found = session(chat(0, 1, None, [user("Hi")], None, {"otel.dropped_attributes_count": 9}))
    assert "COUNT_LIMIT" in payloads(found, "model_response")[0]["unread"][0]


def test_a_call_that_hangs_shows_although_its_span_never_comes():
    root, *done, _ = turn("s")
    found = session(*done, chat(5, 6, root, None, asks("drop", "d")))
    assert [(call.name, call.ok) for call in found.tool_calls] == [("count", True), ("drop", False)]


def test_a_tool_that_the_provider_ran_counts_beside_tool_spans():
    root, parts = agent("clerk", 0, 9), asks("search", "a")["parts"] + answers("a", "4")["parts"]
    reply = chat(1, 2, root, None, {"role": "assistant", "parts": parts})
    found = session(root, reply, tool("count", 3, 4, root))
    assert [call.name for call in found.tool_calls] == ["search", "count"]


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


def test_a_reply_that_is_json_is_text():
    attributes = {"gen_ai.completion.0.role": "assistant", "gen_ai.completion.0.content": "[{}]"}
    assert session(chat(0, 1, attributes=attributes)).final_answer == "[{}]"


def test_without_tool_spans_calls_come_from_the_messages():
    root, ask = span("turn", 0, 9), asks("drop", "c", shelf=4)
    sent = [user("Go"), ask, answers("c", "Error: locked")]
    found = session(root, chat(1, 2, root, sent[:1], ask), chat(3, 4, root, sent, says("No.")))
    assert calls(found) == [("drop", {"shelf": 4}, "Error: locked")]


@pytest.mark.parametrize(("span_name", "names"), [("count", ["count", "drop"]), ("x", ["x"])])
def test_an_answered_call_with_no_span_counts_unless_a_span_could_be_its_own(span_name, names):
    root = agent("clerk", 0, 9)
    sent = [user("Go"), asks("count", "a"), answers("a", "4"), asks("drop", "b"), answers("b", "?")]
    chats = [chat(at, at + 1, root, sent[:n], sent[n]) for at, n in ((1, 1), (5, 3))]
    found = session(root, *chats, tool(span_name, 3, 4, root), chat(7, 8, root, sent, says("No.")))
    assert [call.name for call in found.tool_calls] == names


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


def test_bare_values_get_their_names_from_the_calls_that_the_model_wrote():
    root = agent("clerk", 0, 9)
    parts = asks("drop", "a", shelf="A")["parts"] + asks("drop", "b", shelf="B")["parts"]
    ran = [
        tool("drop", at, 8, root, attributes={"input.value": v}) for at, v in ((3, "B"), (4, "A"))
    ]
    found = session(root, chat(1, 2, root, None, {"role": "assistant", "parts": parts}), *ran)
    assert [call.input for call in found.tool_calls] == [{"shelf": "B"}, {"shelf": "A"}]


@pytest.mark.parametrize(
    ("raised", "outcome"),
    [("langgraph.errors.GraphInterrupt", "paused"), ("asyncio.CancelledError", "cancelled")],
)
def test_an_interrupted_call_has_not_failed(raised, outcome):
    stopped = tool("drop", 0, 1, error="", events=[("exception", {"exception.type": raised})])
    (result,) = payloads(session(stopped), "tool_result")
    assert (result["outcome"], result.get("error")) == (outcome, None)


def test_a_resumed_call_is_one_call():
    before, after = agent("clerk", 0, 5), agent("clerk", 6, 9)
    paused = tool("drop", 3, 4, before, attributes={"pydantic_ai.tool.deferral.name": "Approval"})
    asked = chat(1, 2, before, [user("Go")], asks("drop", "c", shelf=4))
    found = session(before, asked, paused, after, tool("drop", 7, 8, after, result="gone"))
    assert [(call.input, call.ok) for call in found.tool_calls] == [({"shelf": 4}, True)]


def test_two_spans_of_one_tool_call_are_one_call():
    outer = tool("drop", 0, 9)
    found = session(outer, tool("drop", 1, 8, outer, {"shelf": 4}))
    assert calls(found) == [("drop", {"shelf": 4}, None)]


def test_nested_model_spans_count_once_and_lend_their_content():
    outer = chat(0, 9, None, [user("Hi")], says("Hello"))
    found = session(outer, chat(1, 8, outer))
    assert (found.tokens, talk(found)) == (110, ["Hi", "Hello"])


def test_a_model_span_around_several_only_adds_them_up():
    outer = chat(0, 9)
    assert session(outer, chat(1, 2, outer), chat(3, 4, outer)).tokens == 220


@pytest.mark.parametrize(
    ("times", "ids", "scope", "tokens"),
    [
        ((2, 4), "aa", "test", 110),
        ((2, 4), "ab", "other", 220),
        ((6, 8), "aa", "test", 220),  # A server that gives every reply the same id.
        ((2, 4), ("", ""), "other", 110),
        ((2, 4), ("", ""), "test", 220),
    ],
)
def test_sibling_spans_are_one_call_only_if_they_report_the_same(times, ids, scope, tokens):
    root = agent("clerk", 0, 9)
    one = chat(1, 5, root, attributes={"gen_ai.response.id": ids[0]})
    other = chat(*times, root, attributes={"gen_ai.response.id": ids[1]}, scope=scope)
    assert session(root, one, other).tokens == tokens


@pytest.mark.parametrize(("cached", "total"), [(60, 100), (900, 1000)])
def test_input_tokens_include_the_cache(cached, total):
    found = session(chat(0, 1, attributes={"gen_ai.usage.cache_read.input_tokens": cached}))
    (response,) = payloads(found, "model_response")
    assert (response["input_tokens"], response["cache_read_tokens"]) == (total, cached)


def test_what_a_tool_asks_of_a_model_is_not_the_conversation():
    root, asked, ran, done = turn("s")
    inner = replace(chat(0, 0, ran, [user("Sum up.")], says("Sum.")), start=ran.start, end=ran.end)
    found = session(root, asked, ran, inner, done)
    assert (talk(found), found.tokens) == (["Count the stock.", "Done."], 330)
    assert payloads(found, "agent_start")[1]["parent_id"] == "clerk"


@pytest.mark.parametrize(("returns", "said"), [(False, ["Hi", "Yo"]), (True, ["Hi", "Bye"])])
def test_a_nested_agent_is_a_sub_agent_if_its_caller_speaks_again(returns, said):
    root = agent("clerk", 0, 9)
    inner = agent("expert", 3, 6, root)
    spans = [
        root,
        inner,
        chat(1, 2, root, [user("Hi")]),
        chat(4, 5, inner, [user("Hi")], says("Yo")),
    ]
    assert talk(session(*spans, *[chat(7, 8, root, None, says("Bye"))] * returns)) == said


def test_a_coarse_clock_does_not_put_a_call_before_the_reply_that_asked_for_it():
    root, asked, ran, done = (replace(it, start=it.start - 1) for it in turn("s"))
    asked.end = ran.start + 300
    events = read_session("s", [root, asked, ran, done]).events
    assert [event.type for event in events[1:4]] == ["model_request", "model_response", "tool_use"]


def test_other_spans_keep_their_attributes_but_steps_lose_their_copies_of_the_state():
    root, state = agent("clerk", 0, 9), {"input.value": "x" * 999, "own": 1}
    search = span("search", 1, 2, root, {"openinference.span.kind": "RETRIEVER"} | state)
    step = span("step", 3, 4, root, {"openinference.span.kind": "CHAIN"} | state)
    kept = [it["attributes"] for it in payloads(session(root, search, step), "span")]
    assert kept == [search.attributes, {"own": 1}]


def test_deep_trees_and_cycles_are_read():
    spans = [span("step", 0, 9)]
    for _ in range(3000):
        spans.append(span("step", 0, 9, spans[-1]))
    spans.append(chat(1, 2, spans[-1]))
    spans[0].parent_id = spans[-1].span_id
    assert session(*spans).tokens == 110


def odd_value(rng, depth=0):
    keys = ["role", "content", "parts", "type", "kwargs", "output", "messages", "tool_calls", "id"]
    values = [None, True, -1, 1.5, "", "a", "tool", "user", "[{", "\0\ud800", "9" * 5000]
    values.append("[" * (nesting := rng.choice([199, 200, 2000])) + "]" * nesting)
    if depth < 3:
        inner = {key: odd_value(rng, depth + 1) for key in rng.sample(keys, 2)}
        values += [inner, [inner], json.dumps(inner), json.dumps([inner])] * 2
    return rng.choice(values)


def odd_spans(rng):
    """Turns with ties in time, wrong parents, and any value under any name that is read."""
    names = [it for table in vars(NAMES).values() for it in table if isinstance(it, str)]
    names += ["metadata", "error.type", "gen_ai.prompt.0", "gen_ai.completion.0.tool_calls.0.id"]
    names += [f"llm.input_messages.0.message{it}" for it in ("", ".role", ".contents.0", ".x.1")]
    events = ["exception", "gen_ai.choice", "gen_ai.tool.message", "gen_ai.content.prompt"]
    spans = turn("s", rng.randint(0, 3)) + turn("s", 1, start=rng.choice([0, 3, 50]))
    for each in spans:
        if rng.random() < 0.3:
            each.parent_id = rng.choice(spans).span_id
        if rng.random() < 0.3:
            each.start = each.end = spans[0].start
        if rng.random() < 0.2:
            each.attributes = {"gen_ai.operation.name": each.attributes["gen_ai.operation.name"]}
        each.error = rng.choice([None, None, None, "broke"])
        each.attributes.update({name: odd_value(rng) for name in rng.sample(names, 3)})
        details = dict.fromkeys(("content", "message", "exception.type"), odd_value(rng))
        each.events = [[each.end, rng.choice(events), details]] * (rng.random() < 0.3)
    return spans[rng.randint(0, 1) :]


@pytest.mark.parametrize("seed", range(4))
def test_any_order_or_replay_of_any_spans_gives_the_same_session(seed):
    rng = random.Random(seed)
    for _ in range(30):
        spans = odd_spans(rng)
        mixed = spans + [replace(each) for each in rng.choices(spans, k=3)]
        rng.shuffle(mixed)
        bundle = read_session("s", spans)
        assert read_session("s", mixed) == bundle
        assert session_of(mixed) == session_of(spans)
        times = [event.ts for event in bundle.events]
        assert times == sorted(set(times))
        assert Session(request_of(bundle)).ended == (bundle.header.ended_at is not None)


def parallel_calls(count):
    root = agent("clerk", 0, 9)
    parts = [asks("count", f"c{number}", shelf=number)["parts"][0] for number in range(count)]
    ran = [tool("count", 3, 4, root, {"shelf": -number}) for number in range(count)]
    return [root, chat(1, 2, root, None, {"role": "assistant", "parts": parts}), *ran]


@pytest.mark.parametrize("make", [lambda count: turn("s", count), parallel_calls])
def test_ten_times_the_spans_cost_about_ten_times(make):
    def cost(spans):
        started = time.process_time()
        size = sum(len(event.text) for event in read_session("s", spans).events)
        return time.process_time() - started, size

    (small_time, small_size), (time_taken, size) = (
        min(map(cost, [make(n)] * 2)) for n in (200, 2000)
    )
    assert size < 11 * small_size
    assert time_taken < 25 * small_time
