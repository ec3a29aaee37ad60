"""Invented sessions."""

import json
import random

from evaluator.ingest.records import read_body
from evaluator.store.intake import ingest
from evaluator.store.refresh import catch_up
from evaluator.times import SECOND, format_time

from .processes import SHARED

START = 1_790_000_000 * SECOND
WORDS = "order parcel refund invoice depot account ticket report delay status policy update".split()  # noqa: SIM905


def line(session_id, kind, second=0, agent="root", **fields):
    at = format_time(START + round(second * SECOND))
    return {"timestamp": at, "session_id": session_id, "agent_id": agent, "type": kind, **fields}


def ended(session_id, second=0, outcome="success", **fields):
    """The shortest whole session."""
    return [
        line(session_id, "agent_start", second, **fields),
        line(session_id, "agent_end", second + 1, outcome=outcome, **fields),
    ]


def ndjson(lines):
    return "".join(json.dumps(one) + "\n" for one in lines).encode()


def put(db, lines, org="default"):
    problems = []
    intake = ingest(db, org, read_body(ndjson(lines), problems.append), problems.append)
    assert problems == []
    catch_up(db)
    return intake.added


def realistic(session_id, count, second=0, words=WORDS):
    """`count` events of about 0.5 KB each: turns of a model call and a tool call."""
    rng = random.Random(session_id)
    names = {"agent": f"agent-{rng.randrange(3)}", "environment": rng.choice(["prod", "staging"])}

    def text(length):
        return " ".join(rng.choices(words, k=length))

    def fields(index):
        turn, tool = f"{session_id}-{index // 4}", f"tool_{index // 4 % 5}"
        if index % 4 == 0:
            messages = [
                {"role": "system", "content": text(8)},
                {"role": "user", "content": text(18)},
            ]
            return "model_request", {"model": "m-1", "request_id": turn, "messages": messages}
        if index % 4 == 1:
            used = {"input_tokens": rng.randrange(4000), "output_tokens": rng.randrange(400)}
            return "model_response", {
                "model": "m-1",
                "request_id": turn,
                "content": text(28),
                **used,
            }
        call = {"tool_name": tool, "tool_call_id": turn}
        if index % 4 == 2:
            return "tool_use", {**call, "input": {"query": text(26), "page": rng.randrange(9)}}
        rows = [{"id": rng.randrange(10**6), "title": text(6)} for _ in range(3)]
        result = {"error": text(28)} if rng.random() < 0.1 else {"output": {"rows": rows}}
        return "tool_result", {**call, **result, "duration_ms": rng.randrange(900)}

    steps = [("agent_start", {"goal": text(12)}), *map(fields, range(count - 2))]
    steps.append(("agent_end", {"outcome": "success"}))
    return [
        line(session_id, kind, second + index * 0.05 + rng.random() / 100, **names, **more)
        for index, (kind, more) in enumerate(steps)
    ]


def logged(session_id, messages):
    """An OpenAI chat as an SDK logs it: each request has the whole history."""
    steps = [("agent_start", {})]
    for at, message in enumerate(messages):
        if message["role"] == "assistant":
            steps.append(("model_request", {"model": "m-1", "messages": messages[:at]}))
            steps.append(("model_response", {"model": "m-1", "content": message["content"]}))
        for call in message.get("tool_calls") or ():
            named = {"tool_name": call["function"]["name"], "tool_call_id": call["id"]}
            steps.append(("tool_use", {**named, "input": call["function"]["arguments"]}))
        if message["role"] == "tool":
            result = {"tool_call_id": message["tool_call_id"], "output": message["content"]}
            steps.append(("tool_result", result))
    steps.append(("agent_end", {"outcome": "success"}))
    return [line(session_id, kind, at / 7, **more) for at, (kind, more) in enumerate(steps)]


def tau_bench_as_events():
    (path,) = (SHARED / "tau-bench").glob("*.json")
    runs = json.loads(path.read_bytes())
    return [
        event for number, it in enumerate(runs) for event in logged(f"tau-{number}", it["traj"])
    ]


def as_request(lines):
    first, last = lines[0], lines[-1]
    return {
        "schema_version": "1",
        "session_id": first["session_id"],
        "agent_id": first["agent_id"],
        "environment": first.get("environment", "dev"),
        "started_at": first["timestamp"],
        "ended_at": last["timestamp"] if last["type"] == "agent_end" else None,
        "events": [
            {"id": index, "ts": one["timestamp"], "event_type": one["type"], "payload": one}
            for index, one in enumerate(lines, 1)
        ],
    }
