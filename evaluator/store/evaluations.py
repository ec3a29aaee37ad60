"""Listing and counting stored results."""

import json
from collections.abc import Sequence
from typing import Any

from ..db import Transaction
from . import selection
from .conditions import EVALUATIONS
from .distinct import distinct
from .filters import Filter
from .paging import Page
from .results import Json, Result

COLUMNS = (
    "e.status, e.scores, e.reasoning, e.summary, e.error, e.version, e.attempt_count,"
    " e.duration_ms, e.errors, e.uuid, e.session_id, e.agent_id, e.environment, e.created_at,"
    " e.completed_at"
)
FAILURES = "evaluations e JOIN failures f ON f.evaluation = e.id"


def evaluation_row(row: Sequence[Any]) -> Json:
    status, scores, reasoning, summary, error, version, attempts, duration, errors, *identity = row
    scores, reasoning, errors = (text and json.loads(text) for text in (scores, reasoning, errors))
    result = Result(status, scores, reasoning, summary, error, version, attempts, duration, errors)
    return result.row(*identity)


def list_evaluations(
    tx: Transaction, wanted: Filter, limit: int, cursor: str | None = None
) -> Page[Json]:
    select = f"{COLUMNS} FROM evaluations e"
    page = selection.page(tx, EVALUATIONS, wanted, select, "completed_at", limit, cursor)
    return Page([evaluation_row(row) for row in page.rows], page.next_cursor)


def count_evaluations(tx: Transaction, wanted: Filter) -> int:
    where = selection.matching(tx, EVALUATIONS, wanted)
    ((count,),) = tx.all(f"SELECT COUNT(*) FROM evaluations e WHERE {where}", **where.parameters)
    return int(count)


def history(tx: Transaction, session: int) -> list[Json]:
    sql = f"SELECT {COLUMNS} FROM evaluations e WHERE e.session = :session ORDER BY e.id DESC"
    rows = map(evaluation_row, tx.all(sql, session=session))
    return [{**row, "finished_at": row["completed_at"]} for row in rows]


def score_keys(tx: Transaction, org: str) -> list[str]:
    """Every key that was scored, or whose scorer failed."""
    found = (distinct(tx, table, "key", "org = :org", org=org) for table in ("scores", "failures"))
    return sorted({key for keys in found for key in keys})
