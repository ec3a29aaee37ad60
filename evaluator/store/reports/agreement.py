"""A stored score against the stored labels."""

import json
from dataclasses import replace

from ...analysis.assessment import Assessment, Question, Selection, Vote, assess
from ...analysis.comparison import Outcome, Run
from ...db import Transaction
from .. import labels
from ..conditions import EVALUATIONS, SESSIONS
from ..filters import Filter
from ..sampling import is_sample_of
from ..selection import matching, searched

_OUTCOMES = {"statuses", "scores", "incomplete", "errors"}


def assess_stored(tx: Transaction, wanted: Filter, question: Question) -> Assessment:
    """Over every session that the filter selects, whether it has a result or not."""
    wanted = searched(tx, SESSIONS, replace(wanted, latest=True))
    votes = [
        Vote(it.session_id, it.value, it.is_pass_fail, _is_sampled(it, wanted))
        for it in labels.selected(tx, wanted, question.label)
    ]
    where = matching(tx, SESSIONS, wanted)
    sql = f"SELECT s.session_id FROM sessions s WHERE {where} ORDER BY s.started_at, s.id"
    selection = Selection(
        [name for (name,) in tx.all(sql, **where.parameters)],
        by_outcome=not _OUTCOMES.isdisjoint(wanted.given()),
    )
    return assess(question, selection, _results(tx, wanted, question.key), votes)


def _is_sampled(label: labels.Label, wanted: Filter) -> bool:
    return label.is_random and is_sample_of(label.drawn_from, wanted)


def _results(tx: Transaction, wanted: Filter, key: str) -> Run:
    """Only `key` is kept of each one's scores."""
    where = matching(tx, EVALUATIONS, wanted)
    sql = f"SELECT e.session_id, e.status, e.scores, e.errors FROM evaluations e WHERE {where}"
    run = {}
    for name, status, scores, failed in tx.all(sql, **where.parameters):
        score = json.loads(scores or "{}").get(key)
        errors = tuple(json.loads(failed)) if failed else ()
        run[name] = Outcome({} if score is None else {key: score}, errors, status != "done")
    return run
