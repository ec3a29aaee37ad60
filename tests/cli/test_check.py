import json

from ..support.processes import (
    hosted,
)
from ..support.stubs import DONE, Stub


def test_check_passes_a_good_evaluator_and_names_a_wrong_token(cli, monkeypatch):
    with hosted("uvicorn", "examples.pending:app", env={"EVALUATOR_TOKEN": "right"}) as server:
        assert "set EVALUATOR_TOKEN" in cli("check", server.url, status=1).out
        monkeypatch.setenv("EVALUATOR_TOKEN", "right")
        assert "base URL" in cli("check", f"{server.url}/v1", status=1).out
        out = cli("check", server.url).out
    assert "empty session, by polling" in out and "inactivity_timeout_secs" in out
    assert "is running" in cli("check", server.url, status=1).out


def test_check_finds_a_fragile_evaluator(cli):
    def needs_an_end(call):
        return DONE if json.loads(call.body or "{}").get("ended_at") else (500, {})

    with Stub(needs_an_end) as stub:
        checks = cli("check", stub.url, "--json", status=1).json["checks"]
    assert [it["check"] for it in checks if it["status"] == "failed"] == [
        "unended session",
        "empty session",
    ]
