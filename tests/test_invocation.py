"""A command that a message shows works when it is pasted into a shell."""

import os
import re
import shutil
import sys

import pytest

from evaluator import invocation

from .support.data import ended, ndjson
from .support.processes import EVALUATOR, ROOT, run


def as_module(folder):
    return EVALUATOR, {}


def as_zipapp(folder):
    run(*EVALUATOR, "bundle", folder / "my tool.pyz")
    return (sys.executable, "my tool.pyz"), {"PYTHONPATH": ""}


def as_vendored(folder):
    shutil.copytree(ROOT / "evaluator", folder / "vendor" / "grading")
    return (sys.executable, "-m", "vendor.grading"), {"PYTHONPATH": ""}


def as_installed(folder):
    script = folder / "evaluator"
    script.write_text(f"#!{sys.executable}\nfrom evaluator.cli import run\nrun()\n")
    script.chmod(0o755)
    return ("evaluator",), {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


@pytest.mark.parametrize("start", [as_module, as_zipapp, as_vendored, as_installed])
def test_a_hint_runs_as_shown(tmp_path, start):
    program, env = start(tmp_path)
    (tmp_path / "PATH").write_bytes(ndjson(ended("mine")))
    listing = (*program, "sessions", "--org", "acme", "--db", "it's $here.db")
    hint = re.search("run `(.*)`", run(*listing, env=env, cwd=tmp_path).stdout)[1]
    assert hint.startswith(f"{program[0]} ")
    run("sh", "-c", hint, env=env, cwd=tmp_path)
    assert "mine" in run(*listing, env=env, cwd=tmp_path).stdout


def test_defaults_are_left_out_and_a_url_is_never_shown():
    invocation.configure(["serve"], "postgresql://me:secret@db/x")
    assert invocation.command_line("jobs", "default").endswith(" jobs --db POSTGRESQL_URL")
    invocation.configure(["serve"], None)
    assert invocation.command_line("jobs", "default") == "python3 -m evaluator jobs"
