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
    return layout.redirect("/sign-in", context.access.sign_out(context.request, context.caller))


def _form(back: str, error: HttpError | None = None) -> Response:
    fields = h.form(
        h.h1("Sign in"),
        error and h.p(f"{str(error).capitalize()}.", class_="notice bad", role="alert"),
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
        h.p(
            "The first start prints a key. To make another, run ",
            h.code("evaluator keys create NAME"),
            ".",
            class_="faint",
        ),
        method="post",
        action="/sign-in",
        class_="card",
    )
    body = h.main(layout.brand(), fields, class_="sign-in")
    return layout.document("Sign in", body, code=error.status if error else 200)
