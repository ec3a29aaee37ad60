"""The Agreement page: how well a score agrees with people, and the true pass rate."""

from typing import Any

from ...analysis import findings
from ...analysis.agreement import THRESHOLD, Agreement, rule
from ...analysis.assessment import Assessment, Question
from ...store import labels
from ...store.evaluations import score_keys
from ...store.reports.agreement import assess_stored
from ...text import finite_number, plural, storable
from ...web.messages import HttpError, Response
from ..context import Context
from . import controls, layout, parts
from .markup import Markup, h, url

_PAGE_SIZE = 25
_UNDEFINED = h.span("\N{EN DASH}", class_="faint", title="These labels do not define it")


def page(context: Context) -> Response:
    wanted = controls.read_filter(context, "key", "label", "threshold", "pass_mark", "page")
    threshold, mark = _number(context, "threshold"), _number(context, "pass_mark")
    content: Any = None
    with context.db.read() as tx:
        keys, names = score_keys(tx, context.org), labels.names(tx, context.org)
        menus = []
        if keys and names:
            key = storable(context.query.one("key", keys[0]))
            question = Question(
                key,
                storable(context.query.one("label", names[0])),
                THRESHOLD if threshold is None else threshold,
                key in context.settings.lower_is_better,
                mark,
            )
            found = assess_stored(tx, wanted, question)
            content = _report(context, question, found) if found.labelled else _no_labels(context)
            menus = [
                controls.select(context, "Score", "key", {it: it for it in keys}),
                controls.select(context, "Label", "label", {it: it for it in names}),
                _field(context, "Threshold", "threshold", THRESHOLD),
            ]
            if found.needs_pass_mark or mark is not None:
                menus.append(_field(context, "Pass mark", "pass_mark"))
        bar = bool(menus) and controls.filter_bar(context, tx, *menus)
    content = content or parts.first_step(context) or (_no_scores if names else _no_labels)(context)
    return layout.page(context, "/agreement", "Agreement", h.h1("Agreement"), bar, content)


def _number(context: Context, name: str) -> float | None:
    text = context.query.one(name)
    if (number := finite_number(text)) is None and text:
        raise HttpError(400, f"{name}: expected a number such as 0.8")
    return number


def _field(context: Context, label: str, name: str, hint: float | None = None) -> Markup:
    return controls.field(context, label, name, type="number", step="any", placeholder=hint)


def _no_scores(context: Context) -> Markup:
    queue = h.a("the queue", href="/queue")
    return parts.empty("No scores yet", "There are labels, but nothing is scored. See ", queue, ".")


def _no_labels(context: Context) -> Markup:
    advice = "Label some sessions in ", _review(context), " to see how far a score can be trusted."
    return parts.empty("No labels here", advice)


def _review(context: Context, name: str | None = None) -> Markup:
    """The link keeps the filters under which labels are a random sample."""
    kept = {it: context.query.all(it) for it in ("since", "from", "to", "agent", "env", "meta")}
    return h.a("Review", href=url("/review", **kept, name=name))


def _report(context: Context, question: Question, found: Assessment) -> list[Any]:
    rate = None
    if not found.needs_pass_mark:
        more = not found.estimate and ("Open ", _review(context, question.label), ".")
        rate = _finding_card(findings.pass_rate(found), more)
    others = filter(None, (findings.people(found), findings.correlation(found)))
    overall = (
        [h.p(f"About the pass rate: {it}", class_="notice") for it in found.cautions],
        _grid(rate, *map(_finding_card, others)),
    )
    if not (agreed := found.agreement):
        why = findings.why_no_agreement(found, "a pass mark above")
        return [h.p(why, class_="notice"), overall]
    return [
        overall,
        _tiles(question, agreed, found.failed),
        _grid(_confusion(agreed), _best(context, question, agreed)),
        _disagreements(context, agreed),
    ]


def _grid(*cards: Markup | None) -> Markup:
    return h.div(cards, class_="grid three")


def _shown(value: float | None) -> Any:
    return _UNDEFINED if value is None else f"{value:.3f}"


def _figure_card(title: str, figure: Any, beside: Any, *notes: Any) -> Markup:
    headline = h.p(h.span(figure, class_="figure"), " ", h.span(beside, class_="faint"))
    return parts.card(title, headline, (h.p(it, class_="faint") for it in notes if it))


def _finding_card(it: findings.Finding, *more: Any) -> Markup:
    figure = it.figure.capitalize() if it.figure else _UNDEFINED
    return _figure_card(it.title, figure, it.beside, *it.notes, *more)


def _tiles(question: Question, found: Agreement, failed: int) -> Markup:
    covered = f"{found.scored:,} of {found.labelled:,} labelled; the scorer failed on {failed:,}"
    passes = rule(question.key, question.threshold, question.lower_is_better)
    return parts.tiles(
        ("Coverage", f"{found.coverage:.1%}", covered),
        ("Accuracy", _shown(found.accuracy), h.p(f"A pass is {passes}")),
        ("Kappa", _shown(found.kappa), "0 is chance, and 1 is perfect"),
        ("AUC", _shown(found.auc), "0.5 is chance, at any threshold"),
    )


def _confusion(found: Agreement) -> Markup:
    tp, fp, fn, tn = (f"{count:,}" for count in found.confusion.values())
    rows = [["Pass", tp, fp], ["Fail", fn, tn]]
    head = ["Scored", "Labelled pass", "Labelled fail"]
    return parts.card("Score against label", parts.table(head, rows, (1, 2)))


def _best(context: Context, question: Question, found: Agreement) -> Markup:
    if not (best := found.best_threshold):
        return _figure_card("Best threshold", _UNDEFINED, None, "None does better than chance.")
    link = controls.same_page(context, threshold=best.threshold, page=None)
    return _figure_card(
        "Best threshold",
        rule("", best.threshold, question.lower_is_better).strip(),
        findings.figures_of(best),
        (findings.FITTED, best.threshold != question.threshold and (" ", h.a("Try it", href=link))),
    )


def _disagreements(context: Context, found: Agreement) -> Markup:
    total, number = len(found.disagreements), context.query.number("page", 1)
    end = number * _PAGE_SIZE
    rows = [
        [
            parts.session_link(it.session_id),
            parts.score_text(it.score),
            parts.badge(labels.spelled(it.label)),
        ]
        for it in found.disagreements[end - _PAGE_SIZE : end]
    ]
    return parts.card(
        plural(total, "disagreement"),
        bool(rows) and parts.table(["Session", "Score", "Label"], rows, (1, 2)),
        parts.pager(
            ("Previous", controls.same_page(context, page=number - 1) if number > 1 else None),
            ("Next", controls.same_page(context, page=number + 1) if end < total else None),
        ),
    )
