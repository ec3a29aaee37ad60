"""A stored score against the stored labels."""

import json
from bisect import bisect_left, bisect_right
from dataclasses import replace
from typing import NamedTuple

from ...analysis.assessment import Assessment, Question, Selection, Vote, assess
from ...analysis.comparison import Outcome, Run
from ...analysis.pass_rate import MIN_LABELS
from ...db import Transaction
from .. import labels, review_turns, sampling
from ..conditions import EVALUATIONS, SESSIONS
from ..filters import Filter
from ..labels import Label
from ..sampling import Population
from ..selection import matching, searched

_OUTCOMES = {"statuses", "scores", "incomplete", "errors"}


class _Session(NamedTuple):
    session_id: str
    started_at: int


def assess_stored(tx: Transaction, wanted: Filter, question: Question) -> Assessment:
    """Assess over every session that the filter selects, whether it has a result or not."""
    wanted = searched(tx, SESSIONS, replace(wanted, latest=True))
    where = matching(tx, SESSIONS, wanted)
    sql = f"SELECT s.id, s.session_id, s.started_at FROM sessions s WHERE {where}"
    sessions = {key: _Session(name, at) for key, name, at in tx.all(sql, **where.parameters)}
    given = labels.selected(tx, wanted, question.label)
    population, sampled = _best_sample(sampling.population(tx, wanted), sessions, given)
    covered = {key: it for key, it in sessions.items() if population.holds(key, it.started_at)}
    skipped = {
        covered[key].session_id
        for key, drawn in review_turns.skips(tx, wanted.org, question.label)
        if key in covered and drawn.covers(population)
    }
    by_outcome = not _OUTCOMES.isdisjoint(wanted.given())
    selection = Selection(len(sessions), by_outcome, dict(covered.values()), skipped)
    votes = [Vote(it.session_id, it.value, it.is_pass_fail, it in sampled) for it in given]
    return assess(question, selection, _results(tx, wanted, question.key), votes)


def _best_sample(
    asked: Population, sessions: dict[int, _Session], given: list[Label]
) -> tuple[Population, set[Label]]:
    """Choose the part of `asked` to estimate over, with the labels that are a sample of it.

    Each draw offers its own span. Among those with enough labels, more labels and more sessions
    weigh alike. The labels' values play no part, so the choice adds no bias.
    """
    by_draw: dict[str, list[Label]] = {}
    for label in given:
        if label.drawn_from:
            by_draw.setdefault(label.drawn_from, []).append(label)
    groups = [(sampling.read(text), group) for text, group in by_draw.items()]
    keys, starts = sorted(sessions), sorted(it.started_at for it in sessions.values())

    def sample_of(span: Population) -> set[Label]:
        return {
            label
            for draws, group in groups
            if any(it.covers(span) for it in draws)
            for label in group
            if span.holds(label.session, sessions[label.session].started_at)
        }

    def worth(span: Population) -> tuple[int, int]:
        labelled = len({label.session for label in sample_of(span)})
        in_time = bisect_left(starts, span.started_until) - bisect_left(starts, span.started_from)
        size_at_most = min(in_time, bisect_right(keys, span.last_key))
        return min(labelled, MIN_LABELS), labelled * size_at_most

    offered = (asked.cut_to_span_of(it) for draws, _ in groups for it in draws)
    best = max([asked, *offered], key=worth)
    return best, sample_of(best)


def _results(tx: Transaction, wanted: Filter, key: str) -> Run:
    """Only `key` is kept of each result's scores."""
    where = matching(tx, EVALUATIONS, wanted)
    sql = f"SELECT e.session_id, e.status, e.scores, e.errors FROM evaluations e WHERE {where}"
    run = {}
    for name, status, scores, failed in tx.all(sql, **where.parameters):
        score = json.loads(scores or "{}").get(key)
        errors = tuple(json.loads(failed)) if failed else ()
        run[name] = Outcome({} if score is None else {key: score}, errors, status != "done")
    return run
