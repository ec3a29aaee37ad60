"""Signing in and out."""

import re

from ...web.messages import HttpError, Response
from ..context import Context
from . import layout
from .markup import h


def form(context: Context) -> Response:
    return _form(context.query.one("next"))


def submit(context: Context) -> Response:
    back, fields = context.form.one("next"), context.form
    try:
        cookie = context.access.sign_in(
            context.request, fields.one("key").strip(), fields.one("org").strip()
        )
    except HttpError as error:
        return _form(back, error)
    is_local = re.fullmatch(r"/[a-z/]*(\?[!-~]*)?", back) and not back.startswith("//")
    return layout.redirect(back if is_local else "/", cookie)


def sign_out(context: Context) -> Response:
    return layout.redirect("/sign-in", context.access.sign_out(context.request))


def _form(back: str, error: HttpError | None = None) -> Response:
    cause = str(error or "")
    # With no action the form posts to this page's address, and so a link's #place is kept.
    fields = h.form(
        h.h1("Sign in"),
        error and h.p(f"{cause[:1].upper()}{cause[1:]}.", class_="notice bad", role="alert"),
        h.input(name="user", value="evaluator", autocomplete="username", hidden=True),
        h.label("API key", for_="key"),
        h.input(
            type="password",
            name="key",
            id="key",
            required=True,
            autofocus=True,
            autocomplete="current-password",
        ),
        h.details(
            h.summary("Another organization"),
            h.label("Organization, for an admin", for_="org"),
            h.input(name="org", id="org", placeholder="default"),
        ),
        h.input(type="hidden", name="next", value=back),
        h.button("Sign in"),
        # Anyone can open this page, so it shows no command, which would hold the server's paths.
        h.p(
            "The server prints a key when it first starts, and how to make another every time.",
            class_="faint",
        ),
        method="post",
        class_="card",
    )
    body = h.main(layout.brand(), fields, class_="sign-in")
    return layout.document("Sign in", body, code=error.status if error else 200)
