"""A session's labels, and the form that gives or removes one."""

from ...db import Transaction
from ...store import labels, sessions
from ...store.results import Json
from ...store.sessions import Snapshot
from ...text import finite_number
from ...web.messages import HttpError, Response
from ..context import Context
from . import layout, parts
from .markup import Markup, h, url

_FIRST_NAME = "correct"


def label_control(context: Context, tx: Transaction, session: Snapshot) -> Markup:
    given = labels.of_session(tx, session.key)
    may_add = "labels:add" in context.caller.permissions
    return h.section(
        h.div(h.h2("Labels"), class_="heading"),
        [_label(context, it, may_add) for it in given] or h.p("None yet.", class_="faint"),
        may_add and _form(context, session.header.session_id, given, labels.names(tx, context.org)),
        id="labels",
        class_="card labels",
    )


def give(context: Context) -> Response:
    form, session_id = context.form, context.query.one("id")
    verdict = form.choice("verdict", "number", "pass", "fail")
    value = finite_number(form.one("number")) if verdict == "number" else verdict == "pass"
    if value is None:
        raise HttpError(400, "type a number, or press Pass or Fail")
    note = form.one("note")
    with context.db.write() as tx:
        key = sessions.find(tx, context.org, session_id).key
        labels.put(tx, context.org, key, form.one("name"), value, context.caller.name, note=note)
    return _back(session_id)


def remove(context: Context) -> Response:
    session_id = context.query.one("id")
    with context.db.write() as tx:
        key = sessions.find(tx, context.org, session_id).key
        labels.remove(tx, key, context.query.one("name"), context.caller.name)
    return _back(session_id)


def _back(session_id: str) -> Response:
    return layout.redirect(url("/session", id=session_id) + "#labels")


def _label(context: Context, label: Json, may_add: bool) -> Markup:
    removal = url("/session/labels/remove", id=label["session_id"], name=label["name"])
    facts = (label["author"], parts.moment(label["given_at"]), label["is_random"] and "random")
    is_mine = may_add and label["author"] == context.caller.name
    return h.div(
        h.div(
            h.b(label["name"]),
            parts.badge(labels.spelled(label["value"])),
            class_="heading",
        ),
        label["note"] and h.p(label["note"], class_="prose"),
        h.div(
            parts.facts(*facts),
            is_mine and layout.post_button(context, "Remove", removal, class_="quiet"),
            class_="heading",
        ),
        class_="label",
    )


def _form(context: Context, session_id: str, given: list[Json], names: list[str]) -> Markup:
    usual = [*(it["name"] for it in given), *names, _FIRST_NAME][0]
    name = h.input(
        name="name", value=usual, list="label-names", required=True, maxlength=labels.MAX_NAME
    )
    return h.form(
        # Enter presses a form's first button, and must not give a pass that nobody chose.
        h.button(hidden=True, disabled=True),
        layout.csrf_field(context),
        h.label("Name", name),
        h.datalist((h.option(value=it) for it in names), id="label-names"),
        h.label("Note", h.input(name="note", maxlength=labels.MAX_NOTE, autocomplete="off")),
        h.div(
            h.button("Pass", name="verdict", value="pass"),
            h.button("Fail", name="verdict", value="fail"),
            h.input(
                name="number", type="number", step="any", placeholder="Number", aria_label="Number"
            ),
            h.button("Save", name="verdict", value="number", class_="button"),
        ),
        method="post",
        action=url("/session/labels", id=session_id),
    )
