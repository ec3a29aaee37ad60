"""The `--json` output of `score` or `evals`."""

import json
from typing import Any

from ..wire import WireError, as_score
from .comparison import Outcome, Run, result_traits


def read_results(document: bytes, name: str) -> tuple[Run, bool]:
    """Each session's latest result, and whether the listing goes on past this file."""
    try:
        data = json.loads(document)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{name}: not JSON ({error}); save the --json output of score or evals"
        ) from None
    rows = data.get("evaluations") if isinstance(data, dict) else data
    if not isinstance(rows, list):
        raise ValueError(f'{name}: expected {{"evaluations": [...]}}, as score --json prints')
    latest: dict[str, tuple[str, Outcome]] = {}
    for index, row in enumerate(rows):
        try:
            session_id, outcome = _read_row(row)
        except WireError as error:
            raise ValueError(f"{name}: evaluations[{index}].{error}") from None
        completed_at = str(row.get("completed_at") or "")
        if session_id not in latest or completed_at > latest[session_id][0]:
            latest[session_id] = completed_at, outcome
    partial = isinstance(data, dict) and bool(data.get("next_cursor"))
    return {session_id: outcome for session_id, (_, outcome) in latest.items()}, partial


def _read_row(row: Any) -> tuple[str, Outcome]:
    if not isinstance(row, dict) or type(row.get("session_id")) not in (str, int):
        raise WireError("session_id: expected a string")
    if "scores" not in row and "status" not in row:
        raise WireError("scores: missing")
    scores, errors = row.get("scores") or {}, row.get("errors") or {}
    for name, value in (("scores", scores), ("errors", errors)):
        if not isinstance(value, dict):
            raise WireError(f"{name}: expected an object")
    numbers = {key: as_score(value, key) for key, value in scores.items() if value is not None}
    lost = row.get("status") in ("error", "timeout")
    named = (row.get(name) for name in ("agent_id", "environment", "evaluator_version"))
    traits = result_traits(*(it if isinstance(it, str) else None for it in named))
    return str(row["session_id"]), Outcome(numbers, tuple(errors), lost, traits)
