"""Drive Claude Code or Codex through two turns: python -m tests.agents.coding PROGRAM

It works in $HOME, against a scripted model. `test_logs` gives it a network with only loopback.
"""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

from ..support.stubs import Stub

MODULES = Path(__file__).with_name("node_modules")
QUESTIONS = ["What is in a.txt?", "And in the folder?"]
ANSWERS = ["It says hello.", "Only that file."]
INPUT_TOKENS, OUTPUT_TOKENS = 100, 20


def claude_code_replies(home):
    """Each reply is a text, or calls as (name, arguments, whether it fails)."""
    read = "Read", {"file_path": f"{home}/a.txt"}, False
    task = {"description": "Look", "prompt": "Read it.", "run_in_background": False}
    return [
        [read, ("Read", {"file_path": f"{home}/b.txt"}, True)],
        [("Bash", {"command": "ls b.txt"}, True), ("Bash", {"command": "rm a.txt"}, True)],
        [("Agent", task | {"subagent_type": "general-purpose"}, False)],
        [read],  # This reply and the next are the sub-agent's.
        "Hello.",
        ANSWERS[0],
        [("Bash", {"command": "ls"}, False)],
        ANSWERS[1],
    ]


CODEX_REPLIES = [
    [("exec_command", {"cmd": "cat a.txt"}, False), ("exec_command", {"cmd": "cat b.txt"}, True)],
    ANSWERS[0],
    [("exec_command", {"cmd": "ls"}, False)],
    ANSWERS[1],
]


def _streaming(route, replies, events_of):
    numbers = itertools.count()

    def answer(call):
        if not call.path.partition("?")[0].endswith(route):
            return 404, {}
        number = next(numbers)
        events = events_of(number, replies[number])
        body = "".join(f"event: {it['type']}\ndata: {json.dumps(it)}\n\n" for it in events)
        return f"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n{body}".encode()

    return Stub(answer)


def _collecting(folder):
    folder.mkdir()
    numbers = itertools.count()

    def keep(call):
        (folder / f"{next(numbers)}.pb").write_bytes(call.body)
        return b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

    return Stub(keep)


def _anthropic_events(number, reply):
    start = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted"}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    yield {"type": "message_start", "message": start | {"content": [], "usage": usage}}
    is_text = isinstance(reply, str)
    for index, call in enumerate([None] if is_text else reply):
        if is_text:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}
        else:
            block = {"type": "tool_use", "id": f"call_{number}_{index}", "name": call[0]}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": "end_turn" if is_text else "tool_use"}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def _responses_events(number, reply):
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply}]
        items = [{"type": "message", "role": "assistant", "content": content}]
    else:
        items = [
            {"type": "function_call", "call_id": f"call_{number}_{index}", "name": name}
            | {"arguments": json.dumps(arguments)}
            for index, (name, arguments, _) in enumerate(reply)
        ]
    yield from ({"type": "response.output_item.done", "item": item} for item in items)
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = INPUT_TOKENS + OUTPUT_TOKENS
    yield {"type": "response.completed", "response": {"id": f"reply_{number}", "usage": usage}}


def _run(*command, home, **variables):
    env = {"PATH": os.environ["PATH"], "HOME": home, **variables}
    subprocess.run(command, env=env, cwd=home, stdin=subprocess.DEVNULL, check=True, timeout=120)


def claude_code(home):
    program = min(MODULES.glob("@anthropic-ai/claude-code-*/claude"))
    options = "--allowedTools=Read,Bash(ls:*),Agent", "--output-format=stream-json", "--verbose"
    with (
        _streaming("/messages", claude_code_replies(home), _anthropic_events) as model,
        _collecting(Path(home, "spans")) as collector,
    ):
        variables = {
            "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
            "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
            "OTEL_TRACES_EXPORTER": "otlp",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_LOG_USER_PROMPTS": "1",
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        _run(program, "-p", QUESTIONS[0], *options, home=home, **variables)
        _run(program, "-p", QUESTIONS[1], "--continue", *options, home=home, **variables)


def codex(home):
    with _streaming("/responses", CODEX_REPLIES, _responses_events) as model:
        settings = (
            *("model=scripted", "model_provider=scripted", "analytics.enabled=false"),
            *("check_for_update_on_startup=false", "features.plugins=false"),
            f'model_providers.scripted={{name="scripted", base_url="{model.url}/v1"}}',
        )
        options = "--skip-git-repo-check", *(f"--config={it}" for it in settings)
        _run(MODULES / ".bin" / "codex", "exec", *options, QUESTIONS[0], home=home)
        _run(
            MODULES / ".bin" / "codex",
            "exec",
            *options,
            "resume",
            "--last",
            QUESTIONS[1],
            home=home,
        )


if __name__ == "__main__":
    {"claude-code": claude_code, "codex": codex}[sys.argv[1]](os.environ["HOME"])
