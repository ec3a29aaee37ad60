"""An unset shell variable must not select every session."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("flag", ["--status", "--score"])
def test_re_evaluate_refuses_an_empty_filter(flag, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "evaluator", *arguments, "--db", tmp_path / "e.db"]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)

    assert run("ingest", "examples/sessions").returncode == 0
    result = run("re-evaluate", flag, "")
    assert result.returncode == 2
    assert f"{flag} was given an empty value" in result.stderr
