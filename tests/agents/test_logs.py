"""The logs that the real Claude Code and Codex write, against the script that they followed."""

import sys
from collections import Counter

import pytest

from evaluator import EvalRequest
from evaluator.ingest import read_sessions
from evaluator.scoring import Session

from ..support.processes import run
from . import coding

pytestmark = pytest.mark.agents


def drive(program, home):
    """Returns what the program printed."""
    (home / "a.txt").write_text("hello\n")
    offline = "unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"
    return run(*offline, sys.executable, "-m", coding.__name__, program, env={"HOME": home}).stdout


def sessions_in(path):
    return sorted(map(Session, read_sessions(path)), key=lambda it: it.session_id)


def calls_of(session):
    return [(call.name, call.input, not call.ok) for call in session.tool_calls]


def assert_follows(session, replies):
    assert calls_of(session) == [call for it in replies if isinstance(it, list) for call in it]
    assert session.final_answer == replies[-1]
    assert len(session.model_calls) == len(replies)
    assert session.input_tokens == len(replies) * coding.INPUT_TOKENS
    assert session.output_tokens == len(replies) * coding.OUTPUT_TOKENS


def questions_of(session):
    return [message.text for message in session.conversation if message.role == "user"]


def assert_may_be_read_as_it_grows(cli, log):
    copy, lines = log.with_name(".growing"), log.read_bytes().splitlines(keepends=True)
    for count in range(1, len(lines) + 1):
        copy.write_bytes(b"".join(lines[:count]))
        cli("ingest", copy)
    (whole,) = sessions_in(log)
    stored = Session(EvalRequest.from_json(cli("export", whole.session_id).out))
    assert (calls_of(stored), stored.tokens) == (calls_of(whole), whole.tokens)


def test_claude_code(cli, tmp_path):
    (tmp_path / "stream.jsonl").write_text(drive("claude-code", tmp_path))
    replies = coding.claude_code_replies(tmp_path)
    own, delegated = replies[:3] + replies[5:], replies[3:5]

    main, sub_agent = sessions_in(tmp_path / ".claude" / "projects")
    assert questions_of(main) == coding.QUESTIONS
    assert_follows(main, own)
    assert_follows(sub_agent, delegated)
    assert_may_be_read_as_it_grows(cli, *tmp_path.glob(".claude/projects/*/*.jsonl"))

    main, streamed_sub_agent = sessions_in(tmp_path / "stream.jsonl")
    assert_follows(main, own)
    assert calls_of(streamed_sub_agent) == calls_of(sub_agent)

    (traced,) = sessions_in(tmp_path / "spans")
    expected = [(name, None, fails) for it in replies if type(it) is list for name, _, fails in it]
    assert Counter(calls_of(traced)) == Counter(expected)
    assert (traced.goal, len(traced.model_calls)) == (coding.QUESTIONS[0], len(replies))


def test_codex(cli, tmp_path):
    drive("codex", tmp_path)
    (session,) = sessions_in(tmp_path / ".codex" / "sessions")
    assert questions_of(session) == coding.QUESTIONS
    assert_follows(session, coding.CODEX_REPLIES)
    assert_may_be_read_as_it_grows(cli, *tmp_path.glob(".codex/sessions/**/*.jsonl"))
