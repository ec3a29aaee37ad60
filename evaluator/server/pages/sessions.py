"""The Sessions page."""

from collections import Counter
from dataclasses import replace
from typing import Any

from ...store import status
from ...store.evaluations import score_keys
from ...store.filter_values import score_range
from ...store.filters import Filter, FilterError
from ...store.results import Json, failures_text
from ...store.sessions import list_sessions
from ...text import format_score, plural, shorten
from ...web.messages import Response
from ..context import Context
from . import controls, layout, parts
from .markup import Markup, h

_PAGE_SIZE = 50
_MAX_KEY_COLUMNS = 6


def page(context: Context) -> Response:
    wanted = _read_filter(context)
    cursor = context.query.one("cursor")
    with context.db.read() as tx:
        found = list_sessions(tx, wanted, _PAGE_SIZE, cursor)
        listed = Filter(context.org, [row["session_id"] for row in found.rows])
        jobs = status.list_jobs(tx, listed, _PAGE_SIZE).rows if found.rows else []
        keys = score_keys(tx, context.org)
        bar = controls.filter_bar(
            context,
            tx,
            controls.select(context, "Score", "key", {"": "Any", **{key: key for key in keys}}),
            controls.field(context, "Min", "min", type="number", step="any"),
            controls.field(context, "Max", "max", type="number", step="any"),
        )
    if found.rows:
        queued = {job["session_id"] for job in jobs}
        content = h.section(_table(context, found.rows, queued), class_="card flush")
    else:
        content = (
            parts.nothing_matches("/")
            if controls.is_filtered(wanted)
            else parts.no_sessions(context)
        )
    pager = parts.pager(
        ("Newest", cursor and controls.same_page(context, cursor=None)),
        ("Older", found.next_cursor and controls.same_page(context, cursor=found.next_cursor)),
    )
    return layout.page(context, "/", "Sessions", h.h1("Sessions"), bar, content, pager)


def _read_filter(context: Context) -> Filter:
    wanted = controls.read_filter(context, "key", "min", "max", "cursor")
    key, low, high = map(context.query.one, ("key", "min", "max"))
    if (low or high) and not key:
        raise FilterError("choose the score that Min and Max apply to")
    if not key:
        return wanted
    # Min and Max go by scores as the page shows them, so a Max of 0.33 keeps a third.
    exact = score_range(f"{key}:{low}..{high}")
    chosen = exact._replace(
        low=exact.low and parts.shown_alike(exact.low, -1),
        high=exact.high and parts.shown_alike(exact.high, 1),
    )
    return replace(wanted, scores=[*wanted.scores, chosen])


def _table(context: Context, rows: list[Json], queued: set[str]) -> Markup:
    chosen, turned = context.query.one("key"), context.settings.lower_is_better
    scores = [(row["latest_evaluation"] or {}).get("scores") or {} for row in rows]
    errors = [(row["latest_evaluation"] or {}).get("errors") or {} for row in rows]
    coverage = Counter(key for row in (*scores, *errors) for key in row)
    keys = sorted(sorted(coverage, key=lambda it: (it != chosen, -coverage[it]))[:_MAX_KEY_COLUMNS])
    columns = {key: [row[key] for row in scores if key in row] for key in keys}
    scales = {key: (min([0, *values]), max([1, *values])) for key, values in columns.items()}

    def score_cell(row: dict[str, float], causes: dict[str, str], key: str) -> Any:
        label = h.span(shorten(key, 24), class_="narrow-only")
        if key in causes:
            failed = h.span("failed", class_="badge bad", title=shorten(causes[key], 300))
            return h.span(label, failed, class_="score")
        if key not in row:
            return parts.MISSING
        bar = parts.bar(row[key], *scales[key], lower_is_better=key in turned)
        return h.span(label, h.b(format_score(row[key])), bar, class_="score")

    lines = []
    for row, its_scores, causes in zip(rows, scores, errors, strict=True):
        result, others = row["latest_evaluation"], len(row["agents"]) - 1
        state = (
            "queued" if row["session_id"] in queued else result["status"] if result else "no result"
        )
        more = len(its_scores.keys() - set(keys))
        unseen = {key: cause for key, cause in causes.items() if key not in keys}
        lines.append(
            [
                parts.session_link(row["session_id"]),
                h.span(parts.moment(row["started_at"]), class_="faint"),
                [
                    row["agent_id"],
                    others > 0 and h.span(f" +{others}", class_="faint", title="Sub-agents"),
                ],
                row["environment"],
                [
                    parts.badge(state),
                    more > 0 and h.span(f" +{plural(more, 'score')}", class_="faint"),
                    bool(unseen)
                    and h.span(
                        f"+{len(unseen)} failed",
                        class_="badge bad",
                        title=shorten(failures_text({"errors": unseen}), 300),
                    ),
                ],
                *(score_cell(its_scores, causes, key) for key in keys),
            ]
        )
    head = ["Session", "Started (UTC)", "Agent", "Environment", "Status"]
    return parts.table([*head, *(shorten(key, 24) for key in keys)], lines, kind="stacks")
