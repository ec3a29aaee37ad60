"""The package's shape: what it imports, and that a copy works anywhere."""

import ast
import shutil
import sys
from importlib.util import resolve_name

import pytest

from evaluator.testing import request, start, tool
from evaluator.web.client import HttpClient

from .support.data import ndjson
from .support.processes import EXAMPLES, ROOT, SERVERS, free_port, hosted, run

PACKAGE = ROOT / "evaluator"
LAYERS = [
    {"__main__"},
    {"cli"},
    {"server"},
    {"__init__"},
    {"dispatch", "builtin", "testing"},
    {"store"},
    {"invocation"},
    {"ingest", "scoring", "jobs", "service"},
    {"settings", "trace", "analysis"},
    {"web", "db", "wire"},
    {"times", "text", "jsontext", "patterns", "threads"},
]
USERS_FILE = """
import os
from failproofai.evaluator import Evaluator, EvalResponse

app = Evaluator(token=os.environ.get("EVALUATOR_TOKEN"))

@app.config
def config():
    return {"inactivity_timeout_secs": 1800}

@app.evaluator
def run(req):
    calls = sum(1 for e in req.events if e.event_type == "tool_use")
    return EvalResponse(scores={"calls": calls}, reasoning={"calls": "counted"}, summary="mine")
"""


def test_imports_point_one_way_and_stay_in_the_standard_library():
    rank = {name: index for index, layer in enumerate(LAYERS) for name in layer}
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(ROOT).with_suffix("").parts
        assert parts[-1] != "app"
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                target = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                used = [*target.split("."), "__init__"][1]
                assert used == parts[1] or rank[used] > rank[parts[1]], f"{path} imports {target}"
            elif isinstance(node, (ast.Import, ast.ImportFrom)):
                names = [node.module] if hasattr(node, "module") else [it.name for it in node.names]
                outside = {name.split(".")[0] for name in names} - sys.stdlib_module_names
                assert outside <= ({"psycopg"} if path.name == "postgres.py" else set()), path


def test_the_sdk_loads_no_operator_code():
    code = "import sys, evaluator; evaluator.app; print(*sys.modules)"
    loaded = set(run(sys.executable, "-S", "-c", code).stdout.split())
    heavy = {"sqlite3", "asyncio", "ssl", "evaluator.db", "evaluator.store", "evaluator.cli"}
    assert "evaluator.service" in loaded and not loaded & heavy


def test_a_read_only_copy_scores_in_isolation_with_no_network(tmp_path):
    shutil.copytree(
        PACKAGE, tmp_path / "vendor" / "grading", ignore=shutil.ignore_patterns("*.pyc")
    )
    for path in tmp_path.rglob("*"):
        path.chmod(0o555)
    code = f"""
import runpy, sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and sys.exit("used the network"))
sys.path.insert(0, {str(tmp_path)!r})
runpy.run_module("vendor.grading", run_name="__main__")
"""
    done = run(
        sys.executable, "-ISB", "-c", code, "score", EXAMPLES, "--app=vendor.grading:app", cwd="/"
    )
    assert "129 sessions: 129 done" in done.stdout


@pytest.mark.parametrize("server", SERVERS)
def test_vendored_beside_the_users_own_evaluator_py(tmp_path, server):
    shutil.copytree(PACKAGE, tmp_path / "failproofai" / "evaluator")
    (tmp_path / "evaluator.py").write_text(USERS_FILE)
    env = {"PYTHONPATH": "", "EVALUATOR_TOKEN": "t"}
    body = ndjson([request(start(), tool("t")).to_dict()])
    with hosted(server, "evaluator:app", env=env, cwd=tmp_path) as process:
        reply = HttpClient(process.url, "t", timeout=20).request("POST", "/evaluate", body)
    assert b'"scores":{"calls":1.0}' in reply.body


def test_the_built_in_app_never_stands_in_for_a_users_file(tmp_path):
    (tmp_path / "evaluator.py").write_text("app = None")
    waitress = shutil.which("waitress-serve", path=sys.prefix + "/bin")
    done = run(
        waitress,
        f"--listen=127.0.0.1:{free_port()}",
        "evaluator:app",
        cwd=tmp_path,
        check=False,
        timeout=30,
    )
    assert done.returncode != 0 and "Rename your file" in done.stdout + done.stderr
