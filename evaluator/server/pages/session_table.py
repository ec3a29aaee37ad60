"""The table of the Sessions page."""

from collections import Counter
from typing import Any

from ...store.results import Json, failures_text
from ...text import format_score, plural, shorten
from ..context import Context
from . import controls, parts
from .markup import Markup, h

_MAX_KEY_COLUMNS = 6


def session_table(
    context: Context, rows: list[Json], goals: dict[str, str], queued: set[str]
) -> Markup:
    results = [row["older_evaluation"] or row["latest_evaluation"] or {} for row in rows]
    scores = [result.get("scores") or {} for result in results]
    errors = [result.get("errors") or {} for result in results]
    keys = _columns(context, Counter(key for row in (*scores, *errors) for key in row))
    names, turned = parts.short_names(keys, 28), context.settings.lower_is_better
    columns = {key: [row[key] for row in scores if key in row] for key in keys}
    scales = {key: (min([0, *values]), max([1, *values])) for key, values in columns.items()}

    def score_cell(row: dict[str, float], causes: dict[str, str], key: str, older: bool) -> Any:
        label, kind = h.span(names[key], class_="narrow-only"), "score older" if older else "score"
        if key in causes:
            failed = h.span("failed", class_="badge bad", title=shorten(causes[key], 300))
            return h.span(label, failed, class_=kind)
        if key not in row:
            return parts.MISSING
        bar = parts.bar(row[key], *scales[key], lower_is_better=key in turned)
        return h.span(label, h.b(format_score(row[key])), bar, class_=kind)

    lines = []
    for row, its_scores, causes in zip(rows, scores, errors, strict=True):
        name, older = row["session_id"], bool(row["older_evaluation"])
        goal = goals.get(name)
        unseen = {key: cause for key, cause in causes.items() if key not in keys}
        lines.append(
            [
                [
                    parts.session_link(name),
                    goal and h.span(goal, class_="goal faint", title=goal, dir="auto"),
                ],
                h.span(parts.moment(row["started_at"]), class_="faint"),
                _who(row),
                _status(row, name in queued, len(its_scores.keys() - set(keys)), unseen),
                *(score_cell(its_scores, causes, key, older) for key in keys),
            ]
        )
    head = ["Session", "Started (UTC)", "Agent", "Status"]
    sorters = (_sorter(context, key, names[key]) for key in keys)
    return parts.table([*head, *sorters], lines, kind="stacks sessions")


def _columns(context: Context, coverage: Counter[str]) -> list[str]:
    """The commonest keys. Those that are filtered by come first, where they are on the screen."""
    ranges = (it.rpartition(":")[0] for it in context.query.all("score"))
    chosen = {context.query.one("key"), *ranges}
    shown = sorted(coverage, key=lambda it: (it not in chosen, -coverage[it]))[:_MAX_KEY_COLUMNS]
    return sorted(shown, key=lambda it: (it not in chosen, it))


def _sorter(context: Context, key: str, name: str) -> Markup:
    """A heading that sorts the worst first, and then the other way."""
    is_chosen = key == context.query.one("key")
    now = context.query.one("sort") if is_chosen else ""
    worst = "highest" if key in context.settings.lower_is_better else "lowest"
    order = {"lowest": "highest", "highest": "lowest"}.get(now, worst)
    bounds = {} if is_chosen else {"min": None, "max": None}
    return h.a(
        name,
        {"lowest": "\N{NO-BREAK SPACE}↑", "highest": "\N{NO-BREAK SPACE}↓"}.get(now),
        href=controls.same_page(context, key=key, sort=order, cursor=None, **bounds),
        title=f"Sort by {key}, {order} first",
        aria_current="true" if now else None,
    )


def _who(row: Json) -> Markup:
    others = len(row["agents"]) - 1
    more = others > 0 and h.span(f" +{others}", class_="faint", title="Sub-agents")
    return h.span(
        h.span(row["agent_id"], more, class_="agent", title=row["agent_id"]),
        h.span(row["environment"], class_="faint", title=f"Environment: {row['environment']}"),
        class_="who",
    )


def _status(row: Json, is_queued: bool, more_scores: int, unseen: dict[str, str]) -> list[Any]:
    result, older = row["latest_evaluation"], row["older_evaluation"]
    notes = [parts.badge("queued" if is_queued else result["status"] if result else "no result")]
    if older and older["scores"]:
        why = f"The newest evaluation failed. These scores are of {older['completed_at']}."
        notes.append(h.span("older scores", class_="faint", title=why))
    if more_scores:
        notes.append(h.span(f" +{plural(more_scores, 'score')}", class_="faint"))
    if unseen:
        causes = shorten(failures_text({"errors": unseen}), 300)
        notes.append(h.span(f"+{len(unseen)} failed", class_="badge bad", title=causes))
    return notes
