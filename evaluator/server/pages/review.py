"""Review: one session after another in random order, to be labelled before its scores are seen."""

import hashlib
from collections.abc import Iterator
from typing import Any

from ...db import Transaction
from ...jsontext import dumps
from ...store import evaluations, labels, review_pool, review_turns, sessions
from ...store.filters import Filter
from ...store.review_pool import MAX_COUNTED, Progress, Review
from ...store.review_turns import Turn
from ...text import plural, shorten
from ...times import clock, format_span, format_time
from ...web.messages import HttpError, Response
from ..context import Context
from . import controls, layout, parts
from .markup import Markup, h, join
from .session import trace

_OPINIONS = {"first": "Not yet labelled", "second": "Second opinion"}
_ANSWERS = {"pass": "good", "fail": "bad", "skip": "plain"}  # Each has its button's style.
_MAX_NOTE = 1500  # A note of this length fits in a form, in any script.
_MAX_SCORES = 12


def page(context: Context) -> Response:
    wanted = _read_filter(context)
    with context.db.read() as tx:
        bar = _bar(context, tx)
    if context.query.one("name").strip():
        content = _reviewing(context, _review(context, wanted), bar)
    else:
        start = parts.empty(
            "Name a label to start",
            "You get one session after another, in random order, to pass or fail. "
            "Each one's scores stay hidden until you have answered.",
        )
        content = parts.first_step(context) or join(h.h1("Review"), bar, start)
    return layout.page(context, "/review", "Review", content, h.script(layout.REVIEW_SCRIPT))


def answer(context: Context) -> Response:
    review, form = _review(context, _read_filter(context)), context.form
    if (given := form.one("answer")) not in _ANSWERS:
        raise HttpError(400, "answer: expected pass, fail or skip")
    with context.db.write() as tx:
        review_turns.answer(tx, review, _named_turn(context, tx, review), given, form.one("note"))
    return layout.redirect(_link(context))


def _read_filter(context: Context) -> Filter:
    context.caller.require("events:read")
    return controls.read_filter(context, "name", "opinion", "turn")


def _review(context: Context, wanted: Filter) -> Review:
    """The reviewer is the sign-in, since several people may share a key."""
    caller, query = context.caller, context.query
    name = labels.checked_name(query.one("name"))
    is_second = query.choice("opinion", *_OPINIONS) == "second"
    reviewer = _digest(caller.org, caller.name, caller.token)
    asked = sorted(it for it in query.values.items() if it[0] != "turn")
    return Review(_digest(caller.org, asked), reviewer, caller.name, name, wanted, is_second)


def _digest(*values: Any) -> str:
    return hashlib.sha256(dumps(values).encode(errors="replace")).hexdigest()[:32]


def _named_turn(context: Context, tx: Transaction, review: Review) -> Turn:
    number = context.query.one("turn") and context.query.number("turn", 1)
    if number and (turn := review_turns.find(tx, review, number)):
        return turn
    raise HttpError(404, "this session was deleted, or was shown to another sign-in")


def _link(context: Context, turn: Turn | None = None) -> str:
    return controls.same_page(context, turn=turn and turn.id)


def _bar(context: Context, tx: Transaction) -> Markup:
    known = h.datalist((h.option(value=it) for it in labels.names(tx, context.org)), id="names")
    name = controls.field(
        context,
        "Label to give",
        "name",
        list="names",
        required=True,
        maxlength=labels.MAX_NAME,
        placeholder="such as correct",
        autofocus=not context.query.one("name").strip(),
    )
    opinion = controls.select(context, "Sessions", "opinion", _OPINIONS)
    return controls.filter_bar(context, tx, known, name, opinion)


def _reviewing(context: Context, review: Review, bar: Markup) -> Markup:
    is_back = bool(context.query.one("turn"))
    turn = None if is_back else review_turns.current(context.db, review)
    with context.db.read() as tx:
        turn = _named_turn(context, tx, review) if is_back else turn
        progress = review_pool.progress(tx, review)
        earlier = review_turns.before(tx, review, turn)
        back = earlier and h.a(
            "Back", h.kbd("B"), href=_link(context, earlier), class_="button", aria_keyshortcuts="b"
        )
        last = not is_back and _last(context, tx, review_turns.last_answered(tx, review))
        body = _turn(context, tx, review, turn, back) if turn else _end(review, progress, back)
    return join(
        h.div(h.h1("Review"), _counts(review, progress, turn), class_="heading"),
        h.details(h.summary(_sampling(review, turn)), bar, open=not turn, class_="setup"),
        last,
        body,
    )


def _sampling(review: Review, turn: Turn | None) -> Markup:
    if review.is_second_opinion:
        says = "Not a random sample: second opinions measure how well people agree."
    elif not review.is_random:
        says = "Not a random sample: this filter may depend on how a session went."
    elif turn and turn.population:
        fixed = clock(format_time(turn.population.fixed_at), seconds=False)
        says = f"These labels count as a random sample of what the filter selected at {fixed} UTC."
    else:
        says = "These labels count as a random sample of the sessions that the filter selects."
    return join(h.b(review.name), f" · {says} ", h.span("Change", class_="link"))


def _counts(review: Review, progress: Progress, turn: Turn | None) -> Markup:
    done, left, skipped = progress
    remaining = f"over {MAX_COUNTED:,}" if left > MAX_COUNTED else f"{left:,}"
    if review.wanted.text:
        remaining = "0" if not turn else "many" if left > MAX_COUNTED else f"at most {left:,}"
    facts = (f"{done:,} done", skipped > 0 and f"{skipped:,} skipped", f"{remaining} left")
    return parts.facts(*facts, id="progress")


def _turn(context: Context, tx: Transaction, review: Review, turn: Turn, back: Any) -> Markup:
    session = sessions.find(tx, context.org, turn.session_id)
    notes = (
        it["note"]
        for it in labels.of_session(tx, turn.session)
        if turn.answer and (it["name"], it["author"]) == (review.name, review.author)
    )
    note = h.textarea(
        next(notes, None),
        name="note",
        rows=1,
        maxlength=_MAX_NOTE,
        placeholder="Note (N to type, Esc to leave)",
        aria_label="Note",
        aria_keyshortcuts="n",
        autocomplete="off",
    )
    buttons = (
        h.button(
            it.title(),
            h.kbd(it[0].upper()),
            name="answer",
            value=it,
            class_=tone,
            aria_keyshortcuts=it[0],
        )
        for it, tone in _ANSWERS.items()
    )
    guard = layout.csrf_field(context)
    form = h.form(
        guard, note, buttons, back, method="post", action=_link(context, turn), class_="answers"
    )
    changing = turn.answer and h.p(
        f"Your answer was {turn.answer}. Change it, or ",
        h.a("go on", href=_link(context)),
        ".",
        class_="notice",
    )
    # The id is not a link, because the session's own page shows its scores.
    title = h.h2(shorten(turn.session_id, 200), id="shown")
    return join(changing, form, title, trace(context, tx, session))


def _last(context: Context, tx: Transaction, turn: Turn | None) -> Markup | None:
    if not (turn and turn.answer):
        return None
    may_see = turn.answer != "skip" and "evaluations:read" in context.caller.permissions
    return h.div(
        h.span("Last", class_="faint"),
        parts.session_link(turn.session_id) if may_see else shorten(turn.session_id, 60),
        parts.badge(turn.answer),
        may_see and parts.facts(*_scores(tx, turn)),
        id="last",
        role="status",
    )


def _scores(tx: Transaction, turn: Turn) -> Iterator[Any]:
    results = evaluations.history(tx, turn.session)
    scores = (results[0]["scores"] if results else None) or {}
    for key, value in list(scores.items())[:_MAX_SCORES]:
        yield f"{key} ", h.b(parts.score_text(value))
    if len(scores) > _MAX_SCORES:
        yield f"{len(scores) - _MAX_SCORES:,} more"
    if not scores:
        yield "no scores"


def _end(review: Review, progress: Progress, back: Any) -> Markup:
    if progress.left and not review.wanted.text:
        why = (
            f"Others are looking at the last {plural(progress.left, 'session')}. A session that "
            f"gets no answer is free again after {format_span(review_turns.CLAIM_LASTS)}."
        )
    elif review.is_second_opinion:
        why = "A second opinion needs a session that was labelled with another key."
    else:
        why = "Widen the filter for more, or give second opinions."
    return h.section(h.h2("Nothing left to review"), h.p(why), h.div(back), class_="card empty")
