"""Invented results, in memory and in a file."""

import json
from pathlib import Path

from evaluator.analysis.comparison import Outcome


def run_of(values, prefix="s", key="k"):
    return {
        f"{prefix}{n}": Outcome({} if value is None else {key: value})
        for n, value in enumerate(values)
    }


def save(name, run):
    rows = [
        {"session_id": session_id, "scores": it.scores or None} for session_id, it in run.items()
    ]
    Path(name).write_text(json.dumps({"evaluations": rows}))
    return name
