"""The Evaluation panel of a session's page."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from ...db import Transaction
from ...dispatch import health
from ...store import evaluations, events, status
from ...store.filters import Filter
from ...store.results import Json, failures_text
from ...store.sessions import Snapshot
from ...text import format_score, listing, plural, shorten
from ..context import Context
from . import layout, parts
from .markup import Markup, h, join, url
from .values import direction_of, without_escapes

_MAX_LISTED = 50
_UNFOLDED_CHARS = 2000
_NUMBER = re.compile(r"(?<![\w&/])#([1-9][0-9]{0,14})\b")
_LAST_WORD = re.compile(r"([A-Za-z]+):? \Z")
# After any other word, as in "order #1001", a number is that of something else.
_CITING = re.compile(
    "see|events?|steps?|calls?|result|message|turn|is|was|at|in|on|of|to|by|from|with|and|or|but"
    "|then|than|after|before|until|between|since|as"
).fullmatch


def panel(context: Context, tx: Transaction, session: Snapshot) -> Markup:
    session_id = session.header.session_id
    results = evaluations.history(tx, session.key)
    attempts = status.attempts(tx, session.key)
    waiting = health.waiting_for(tx, session)
    has_job = bool(status.list_jobs(tx, Filter(session.org, [session_id]), 1).rows)
    state = "queued" if has_job else results[0]["status"] if results else "no result"
    may_run = "evaluations:trigger" in context.caller.permissions
    action = url("/session/evaluate", id=session_id)
    listed = results[: _MAX_LISTED + 1]
    scored = next((it for it in results if it["status"] == "done"), None)
    older = [scored] if scored and scored is not results[0] else []
    can_read = context.caller.can_read_events
    links = _links(tx, session, listed + older) if can_read else {}
    shown = partial(_result, context, links)
    return join(
        h.div(
            h.h2("Evaluation ", parts.badge(state)),
            may_run and layout.post_button(context, "Run evaluation", action, disabled=has_job),
            class_="heading",
        ),
        waiting and h.p(waiting, class_="notice", data_live=True),
        map(shown, results[:1]),
        ([h.h3("Older scores, from the last evaluation that finished"), shown(it)] for it in older),
        _fold("Earlier results", [_earlier(it, shown(it)) for it in listed[1:]], len(results) - 1),
        _fold("Attempts", [_attempt(attempt) for attempt in attempts[:_MAX_LISTED]], len(attempts)),
    )


def _result(context: Context, links: Mapping[int, str], result: Json) -> Iterator[Any]:
    turned = context.settings.lower_is_better
    scores, reasoning = result["scores"] or {}, result["reasoning"] or {}
    yield result["error"] and h.p(result["error"], class_="notice bad")
    yield result["summary"] and _reason(result["summary"], links, "prose")
    for key, cause in (result["errors"] or {}).items():
        yield h.div(
            h.div(h.b(key), parts.badge("failed"), class_="heading"),
            h.p(cause, class_="prose faint"),
            class_="verdict",
        )
    for key in {**scores, **reasoning}:
        yield h.div(
            h.div(h.b(key), h.b(parts.score_text(scores.get(key))), class_="heading"),
            key in scores and parts.bar(scores[key], lower_is_better=key in turned),
            key in reasoning and _reason(reasoning[key], links, "prose faint"),
            class_="verdict",
        )
    yield parts.facts(
        join(parts.moment(result["completed_at"], seconds=True), " UTC"),
        result["evaluator_version"] and f"version {result['evaluator_version']}",
        plural(result["attempt_count"], "attempt"),
    )


def _citations(reason: str) -> Iterator[re.Match[str]]:
    for match in _NUMBER.finditer(reason):
        before = _LAST_WORD.search(reason[max(match.start() - 20, 0) : match.start()])
        if not before or _CITING(before[1].lower()):
            yield match


def _links(tx: Transaction, session: Snapshot, results: list[Json]) -> dict[int, str]:
    """Find the address of each of this session's events that the results cite."""
    texts = (text for it in results for text in (it["summary"], *(it["reasoning"] or {}).values()))
    cited = {int(match[1]) for text in texts if text for match in _citations(text)}
    return {
        number: f"{url('/session', id=session.header.session_id, event=number)}#e{number}"
        for number in events.among(tx, session.key, cited)
    }


def _reason(reason: str, links: Mapping[int, str], style: str) -> Markup:
    reason, end = without_escapes(reason), 0
    pieces: list[str] = []
    for match in _citations(reason):
        if link := links.get(int(match[1])):
            pieces += (reason[end : match.start()], h.a(match[0], href=link))
            end = match.end()
    shown = h.p(pieces, reason[end:], class_=style, dir=direction_of(reason))
    if len(reason) <= _UNFOLDED_CHARS:
        return shown
    return h.details(h.summary(h.span(shorten(reason, 300), class_="preview")), shown)


def _fold(title: str, items: list[Markup], total: int) -> Markup | None:
    count = f"{total:,}" if total == len(items) else f"the newest {len(items)} of {total:,}"
    summary, name = h.summary(f"{title} ({count})"), title.split()[0].lower()
    return h.details(summary, h.ul(items), class_="fold", id=name) if items else None


def _earlier(result: Json, whole: Iterator[Any]) -> Markup:
    scores = [f"{key} {format_score(value)}" for key, value in (result["scores"] or {}).items()]
    version = result["evaluator_version"] and f"version {result['evaluator_version']}"
    detail = result["error"] or listing(scores, most=12)
    if result["errors"]:
        detail = f"{detail}\nFailed: {failures_text(result)}".lstrip()
    line = _entry(result["status"], result["completed_at"], version, detail)
    return h.li(h.details(h.summary(line), h.div(whole, class_="result")), id=f"v{result['id']}")


def _attempt(attempt: Json) -> Markup:
    took = parts.milliseconds(attempt["duration_ms"])
    return h.li(_entry(attempt["outcome"], attempt["at"], took, attempt["detail"]))


def _entry(state: str, at: str, note: Any, detail: str | None) -> Markup:
    when = h.span(parts.moment(at, seconds=True), note and [" · ", note], class_="faint")
    return join(parts.badge(state), " ", when, detail and h.span(detail, class_="prose detail"))
