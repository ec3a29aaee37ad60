"""An unset shell variable must not select every session."""

import pytest

from .server.test_api import call  # noqa: F401

FLAGS = ["--status", "--score", "--since", "--from", "--to", "--env", "--agent-id", "--session-id"]
FLAGS += ["--meta", "--text", "--scored-since"]
NAMES = "session_id agent_id environment ts_from ts_to"
ROUTES = {
    "events": f"{NAMES} event_type errored",
    "sessions": f"{NAMES} status score_filters incomplete",
    "evaluations": f"{NAMES} status score_filters incomplete latest_per_session",
    "evaluation-jobs": "session_id status",
}


@pytest.mark.parametrize("command", ["re-evaluate", "evals", "sessions", "export"])
@pytest.mark.parametrize("flag", FLAGS)
def test_commands_refuse_an_empty_filter(cli, command, flag):
    for empty in ("", " , "):
        assert "was given an empty value" in cli(command, flag, empty, status=2).err


@pytest.mark.parametrize("route", ROUTES)
def test_the_api_refuses_an_empty_filter(call, route):  # noqa: F811
    for name in ROUTES[route].split():
        for empty in ("", "=", "=,"):
            reply = call(f"/v1/{route}?{name}{empty}")
            assert (reply.status, reply.json["error"]) == (400, f"{name} was given an empty value")
    assert call(f"/v1/{route}?cursor=").status == 200


def test_an_empty_form_field_means_any(call):  # noqa: F811
    assert call("/?agent=&env=&status=&incomplete=&key=&min=&max=&id=").status == 200
