import copy
import itertools
import json
import re

import pytest

from evaluator.ingest import read_paths, read_sessions
from evaluator.ingest.redacting import configured_redactor, redact_items
from evaluator.trace.merge import digest_of

from ..support.processes import SHARED

KEY = "sk-" + "a1B2c3D4e5" * 4
CARD = "4111" + "1111" * 3
SAID = f"Use {KEY} for {CARD}, and tell bob@example.com soon"
RULES = ["none", "secrets", "cards,emails"]


def lines(session="s"):
    names = {"session_id": session, "agent_id": "a", "timestamp": "2026-01-01T00:00:00Z"}
    call = {**names, "type": "tool_use", "tool_name": "pay", "input": {"note": SAID}}
    return [{**names, "type": "agent_start"}, call, call, {**names, "type": "agent_end"}]


def chat(session="s"):
    call = {"id": "c", "function": {"name": "pay", "arguments": json.dumps({"card": int(CARD)})}}
    messages = [
        {"role": "user", "content": SAID},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": SAID},
        {"role": "assistant", "content": SAID},
    ]
    return [{"id": session, "messages": messages}]


def export(session="s"):
    names = {"session_id": session, "agent_id": "a", "environment": "e", "schema_version": "1"}
    at = "2026-01-01T00:00:00Z"
    events = [{"id": 1, "ts": at, "event_type": "error", "payload": {"message": SAID}}]
    return [{**names, "started_at": at, "ended_at": at, "events": events}]


def spans(session="s"):
    def listed(pairs):
        return [{"key": key, "value": {"stringValue": it}} for key, it in pairs.items()]

    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "pay", KEY: "x"}
    attributes |= {"session.id": session, "gen_ai.tool.call.arguments": json.dumps([SAID])}
    span = {"traceId": "1" * 32, "spanId": "2" * 16, "name": SAID}
    span |= {"startTimeUnixNano": 17 * 10**17, "endTimeUnixNano": 17 * 10**17 + 10**9}
    span |= {"attributes": listed(attributes), "status": {"code": 2, "message": SAID}}
    span["events"] = [{"name": SAID, "attributes": listed({"a": SAID})}]
    group = {"resource": {"attributes": listed({"a": SAID})}, "scopeSpans": [{"spans": [span]}]}
    return [{"resourceSpans": [group]}]


FORMS = [lines, chat, export, spans]


@pytest.fixture
def write(tmp_path):
    def to_file(records):
        (path := tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
        return path

    return to_file


@pytest.mark.parametrize("form", FORMS)
def test_nothing_of_an_item_keeps_a_secret(write, form):
    items = list(read_paths([write(form(KEY))], pytest.fail))
    assert KEY in repr(items)
    assert KEY not in repr(list(redact_items(items, configured_redactor())))


@pytest.mark.parametrize("form", FORMS)
def test_a_session_named_by_a_secret_holds_together(write, form):
    (plain,) = read_sessions(write(form()))
    (session,) = read_sessions(write(form(KEY)))
    assert len(session.events) == len(plain.events) and KEY not in repr(session)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("first, then", list(itertools.permutations(RULES, 2)))
def test_a_replay_under_other_rules_changes_nothing(
    cli, location, monkeypatch, write, form, first, then
):
    monkeypatch.setenv("EVALUATOR_DB", location)
    monkeypatch.setenv("EVALUATOR_REDACT", first)
    cli("ingest", write(form()))
    stored = cli("export", "s").out
    assert (KEY in stored, CARD in stored) == (first != "secrets", "cards" not in first)
    monkeypatch.setenv("EVALUATOR_REDACT", then)
    assert cli("ingest", "--json", write(form())).json["new"] == 0
    assert cli("export", "s").out == stored


@pytest.mark.parametrize("form", [lines, chat, export])
def test_a_session_keeps_an_id_that_a_later_rule_redacts(cli, location, monkeypatch, write, form):
    monkeypatch.setenv("EVALUATOR_DB", location)
    monkeypatch.setenv("EVALUATOR_REDACT", "none")
    cli("ingest", path := write(form(KEY)))
    monkeypatch.delenv("EVALUATOR_REDACT")
    assert cli("ingest", "--json", path).json["new"] == 0
    cli("delete", KEY)
    assert cli("ingest", "--json", path).json["new"] == 0
    assert cli("ingest", "--json", "--restore", path).json["new"] > 0
    assert KEY not in cli("sessions", "--json").out


def test_an_export_with_placeholders_is_known(cli, write):
    cli("ingest", write(lines()))
    assert cli("ingest", "--json", write([cli("export", "s").json])).json["new"] == 0


@pytest.mark.parametrize("first, then", list(itertools.product(RULES, RULES)))
def test_a_last_reply_still_grows(cli, monkeypatch, write, first, then):
    monkeypatch.setenv("EVALUATOR_REDACT", first)
    cli("ingest", write(records := chat()))
    monkeypatch.setenv("EVALUATOR_REDACT", then)
    records[0]["messages"][-1]["content"] += ". Goodbye"
    cli("ingest", write(records))
    assert "Goodbye" in cli("export", "s").out


def test_another_secret_makes_another_transcript(cli, write):
    cli("ingest", write(chat()))
    other = json.loads(json.dumps(chat()).replace(KEY, KEY + "0"))
    assert "a different session" in cli("ingest", write(other), status=1).err


def test_the_stored_digest_does_not_confirm_a_guess(cli, db, location, write):
    cli("ingest", "--db", location, path := write(lines()))
    guesses = [digest_of(it) for it in read_paths([path], pytest.fail) if KEY in it.text]
    with db.read() as tx:
        stored = {it for (it,) in tx.all("SELECT digest FROM events WHERE type = 'tool_use'")}
    assert len(stored) == 2 and stored.isdisjoint(guesses)


@pytest.mark.parametrize("shares_key", [False, True])
def test_each_database_has_its_own_key_unless_one_is_given(cli, monkeypatch, write, shares_key):
    if shares_key:
        monkeypatch.setenv("EVALUATOR_REDACT_KEY", "k" * 32)
    exports = set()
    for name in ("one.db", "two.db"):
        cli("ingest", "--db", name, write(lines()))
        exports.add(cli("export", "--db", name, "s").out)
    assert len(exports) == (1 if shares_key else 2)


def test_a_problem_does_not_quote_a_secret(cli, write):
    path = write([{KEY: [{"role": "user", "content": "a"}], **chat()[0]}])
    said = cli("ingest", path, status=1).err
    assert "[redacted:api_key:" in said and KEY[:20] not in said


@pytest.mark.shared
def test_the_reference_data_is_untouched():
    items = list(read_paths([SHARED], lambda problem: None))
    assert len(items) > 500
    assert list(redact_items(copy.deepcopy(items), configured_redactor())) == items


def test_repeated_calls_score_the_same(cli, monkeypatch, write):
    records = lines()
    records.insert(1, {**records[1], "input": {"note": SAID.replace(KEY, KEY + "0")}})
    scores = []
    for rules in RULES:
        monkeypatch.setenv("EVALUATOR_REDACT", rules)
        said = cli("score", "--json", write(records)).out
        scores += map(float, re.findall(r'"tool_efficiency": ?([\d.]+)', said)[:1])
    assert scores == [pytest.approx(2 / 3, abs=0.01)] * 3
