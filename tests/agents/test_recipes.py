"""Each recipe follows the scripted model, and exports straight to a real `serve`."""

import json
import sys
from contextlib import contextmanager

import pytest

from evaluator import EvalRequest
from evaluator.scoring import Session
from evaluator.web.client import HttpClient

from ..support.processes import EVALUATOR, ROOT, run, serving, wait_for
from ..support.truth import assert_matches
from .script import ANSWERS, QUESTIONS, SESSION_ID, TRUTH, scripted_model, settings

pytestmark = pytest.mark.agents

CONTENT = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"}
SWITCHES = {
    "with_openai.py": CONTENT,
    "with_google_adk.py": CONTENT | {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"},
}
RECIPES = sorted(path.name for path in (ROOT / "examples" / "agents").glob("with_*"))

LOOP = sys.executable, "-m", "tests.agents.clients"
CLIENTS = (
    "openinference_anthropic",
    "openinference_bedrock",
    "openllmetry_responses",
    "langfuse",
    "litellm",
)


@contextmanager
def operator(home, *arguments):
    """A client of a new `serve`, and the two variables that lead an exporter to it."""
    key = run(*EVALUATOR, "keys", "create", "shop", "--permission", "events:add", cwd=home).stdout
    env = {"EVALUATOR_ADMIN_KEY": "admin", "EVALUATOR_SETTLE_SECS": 0}
    with serving("--app", "evaluator:app", *arguments, env=env, cwd=home) as server:
        variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": server.url,
            "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{key.strip()}",
        }
        yield HttpClient(server.url, "admin", timeout=30), variables


def chat(recipe, home, variables):
    program = "node" if recipe.endswith(".mjs") else sys.executable
    converse((program, ROOT / "examples" / "agents" / recipe), home, variables)


def converse(command, home, variables):
    with scripted_model() as model:
        env = settings(model) | variables
        env |= {
            "HOME": home,
            "OTEL_BSP_SCHEDULE_DELAY": 20,  # Children then come in bodies before their parents'.
            "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=staging,service.version=1.4",
            "OTEL_SERVICE_NAME": "shop",
        }
        done = run(*command, SESSION_ID, *QUESTIONS, env=env, cwd=home)
    assert done.stdout.splitlines()[-len(ANSWERS) :] == ANSWERS


def get(client, path):
    reply = client.request("GET", f"/v1/{path}")
    assert reply.status == 200, reply.body
    return json.loads(reply.body)


def exports(client):
    names = [row["session_id"] for row in get(client, "sessions")["sessions"]]
    return [EvalRequest.from_dict(get(client, f"sessions/{name}/export")) for name in names]


def reliability(client):
    rows = get(client, "evaluations?latest_per_session=true")["evaluations"]
    return {row["session_id"]: (row["scores"] or {}).get("tool_reliability") for row in rows}


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_chat_is_stored_as_it_happened_and_scored(recipe, tmp_path):
    with operator(tmp_path) as (client, variables):
        chat(recipe, tmp_path, variables | SWITCHES.get(recipe, {}))
        requests = exports(client)
        opening = "New task:\n" if recipe == "with_smolagents.py" else ""  # It tells the model so.
        turns = [opening + question for question in QUESTIONS]
        assert_matches(requests, {"sessions": [TRUTH | {"user_turns": turns}]})
        session = Session(requests[0])
        assert (session.agent_id, session.environment) == ("shop", "staging")
        assert session.metadata["service.version"] == "1.4"
        assert recipe == "with_google_adk.py" or session.metadata["plan"] == "pro"
        wait_for(lambda: reliability(client) == {SESSION_ID: 3 / 4}, interval=0.2)


@pytest.mark.parametrize("name", CLIENTS)
def test_a_plain_loop_is_stored_as_it_happened(name, tmp_path):
    with operator(tmp_path) as (client, variables):
        variables["USE_OTEL_LITELLM_REQUEST_SPAN"] = "true"
        converse((*LOOP, name), tmp_path, variables)
        assert_matches(exports(client), {"sessions": [TRUTH | {"user_turns": QUESTIONS}]})


def test_litellms_calls_are_unread_where_it_writes_them_over_the_turn(tmp_path):
    with operator(tmp_path) as (client, variables):
        converse((*LOOP, "litellm"), tmp_path, variables)
        (session,) = map(Session, exports(client))
    assert "USE_OTEL_LITELLM_REQUEST_SPAN" in session.unread[0]


@pytest.mark.parametrize("recipe", SWITCHES)
def test_without_content_the_tokens_are_known_and_the_text_is_not(recipe, tmp_path):
    with operator(tmp_path) as (client, variables):
        chat(recipe, tmp_path, variables)
        (session,) = map(Session, exports(client))
    assert session.tokens == TRUTH["input_tokens"] + TRUTH["output_tokens"]
    assert session.final_answer is None


def test_the_sdks_spool_is_scored(tmp_path):
    with operator(tmp_path, "--watch", tmp_path / "spool") as (client, _):
        agent = ROOT / "examples" / "agent.py"
        run(sys.executable, agent, tmp_path / "spool", env={"HOME": tmp_path, "DO_NOT_TRACK": 1})
        expected = {"stock-kettle": 1, "stock-toaster": 1, "stock-teapot": 0}
        wait_for(lambda: reliability(client) == expected, interval=0.2)
