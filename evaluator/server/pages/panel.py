"""The Evaluation panel of a session's page."""

import re
from collections.abc import Iterator
from typing import Any

from ...db import Transaction
from ...dispatch import health
from ...store import evaluations, status
from ...store.filters import Filter
from ...store.results import Json, failures_text
from ...store.sessions import Snapshot
from ...text import format_score, listing, plural
from ..context import Context
from . import layout, parts
from .markup import Markup, h, join, url

_MAX_LISTED = 50
_MAX_REASON_CHARS = 4000


def panel(context: Context, tx: Transaction, session: Snapshot) -> Markup:
    session_id = session.header.session_id
    results = evaluations.history(tx, session.key)
    attempts = status.attempts(tx, session.key)
    waiting = health.waiting_for(tx, session)
    has_job = bool(status.list_jobs(tx, Filter(session.org, [session_id]), 1).rows)
    state = "queued" if has_job else results[0]["status"] if results else "no result"
    may_run = "evaluations:trigger" in context.caller.permissions
    action = url("/session/evaluate", id=session_id)
    return join(
        h.div(
            h.h2("Evaluation ", parts.badge(state)),
            may_run and layout.post_button(context, "Run evaluation", action, disabled=has_job),
            class_="heading",
        ),
        waiting and h.p(waiting, class_="notice", data_live=True),
        _result(context, results[0], session_id) if results else None,
        _fold(
            "Earlier results",
            [_earlier(result) for result in results[1 : _MAX_LISTED + 1]],
            len(results) - 1,
        ),
        _fold("Attempts", [_attempt(attempt) for attempt in attempts[:_MAX_LISTED]], len(attempts)),
    )


def _result(context: Context, result: Json, session_id: str) -> Iterator[Any]:
    turned = context.settings.lower_is_better
    scores, reasoning = result["scores"] or {}, result["reasoning"] or {}
    yield result["error"] and h.p(result["error"], class_="notice bad")
    yield result["summary"] and h.p(result["summary"], class_="prose")
    for key, cause in (result["errors"] or {}).items():
        yield h.div(
            h.div(h.b(key), h.span("failed", class_="badge bad"), class_="heading"),
            h.p(cause, class_="prose faint"),
            class_="verdict",
        )
    for key in {**scores, **reasoning}:
        yield h.div(
            h.div(h.b(key), h.b(parts.score_text(scores.get(key))), class_="heading"),
            key in scores and parts.bar(scores[key], lower_is_better=key in turned),
            key in reasoning and h.p(_linked(reasoning[key], session_id), class_="prose faint"),
            class_="verdict",
        )
    facts = (
        join(parts.moment(result["completed_at"], seconds=True), " UTC"),
        result["evaluator_version"] and f"version {result['evaluator_version']}",
        plural(result["attempt_count"], "attempt"),
    )
    yield h.ul((h.li(fact) for fact in facts if fact), class_="facts")


def _linked(reason: str, session_id: str) -> Iterator[Any]:
    """Each "#12" leads to that event."""
    if len(reason) > _MAX_REASON_CHARS:
        reason = reason[:_MAX_REASON_CHARS] + "…"
    for index, piece in enumerate(re.split(r"(?:(?<=\()|(?<= is ))#([1-9][0-9]{0,14})\b", reason)):
        if index % 2:
            yield h.a(f"#{piece}", href=f"{url('/session', id=session_id, event=piece)}#e{piece}")
        else:
            yield piece


def _fold(title: str, items: list[Markup], total: int) -> Markup | None:
    return (
        h.details(h.summary(f"{title} ({total:,})"), h.ul(items), class_="fold") if items else None
    )


def _earlier(result: Json) -> Markup:
    scores = [f"{key} {format_score(value)}" for key, value in (result["scores"] or {}).items()]
    version = result["evaluator_version"] and f"version {result['evaluator_version']}"
    detail = result["error"] or listing(scores, most=12)
    if result["errors"]:
        detail = f"{detail}\nFailed: {failures_text(result)}".lstrip()
    return _entry(result["status"], result["completed_at"], version, detail)


def _attempt(attempt: Json) -> Markup:
    took = parts.milliseconds(attempt["duration_ms"])
    return _entry(attempt["outcome"], attempt["at"], took, attempt["detail"])


def _entry(state: str, at: str, note: Any, detail: str | None) -> Markup:
    when = h.span(parts.moment(at, seconds=True), note and [" · ", note], class_="faint")
    return h.li(parts.badge(state), " ", when, detail and h.p(detail, class_="prose"))
