"""Invented spans, and the sessions that a scorer then sees."""

import json
import random
import time
from dataclasses import replace

import pytest

from evaluator.ingest.otlp import read_session, session_of
from evaluator.ingest.otlp.conventions import NAMES
from evaluator.scoring import Session

from ...support.spans import agent, asks, chat, request_of, says, span, tool, turn, user
from .reading import calls, session, talk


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


def test_a_coarse_clock_does_not_put_a_call_before_the_reply_that_asked_for_it():
    root, asked, ran, done = (replace(it, start=it.start - 1) for it in turn("s"))
    asked.end = ran.start + 300
    events = read_session("s", [root, asked, ran, done]).events
    assert [event.type for event in events[1:4]] == ["model_request", "model_response", "tool_use"]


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


def test_langfuses_spans_make_a_session():
    def observed(kind, **fields):
        own = {name: json.dumps(value) for name, value in fields.items()} | {"type": kind}
        return {f"langfuse.observation.{name}": value for name, value in own.items()}

    root = span("shop", 0, 9, None, observed("agent") | {"langfuse.trace.metadata.plan": '"pro"'})
    sent, usage = {"messages": [{"role": "user", "content": "Go"}]}, {"input": 5, "output": 2}
    asked = span("model", 1, 2, root, observed("generation", input=sent, usage_details=usage))
    ran = span("drop", 3, 4, root, observed("tool", input={"args": [], "kwargs": {"shelf": 4}}))
    found = session(root, asked, ran)
    assert (found.goal, found.tokens, found.metadata["plan"]) == ("Go", 7, "pro")
    assert [(call.name, call.input) for call in found.tool_calls] == [("drop", {"shelf": 4})]
