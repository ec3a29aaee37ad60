"""The page on which an admin picks an organization."""

from ...invocation import command_line
from ...settings import DEFAULT_ORG
from ...web.messages import Response
from ..context import Context
from . import layout
from .markup import h, url


def page(context: Context) -> Response:
    choices = (
        layout.post_button(
            context,
            org,
            url("/organizations", org=org),
            aria_current="true" if org == context.org else None,
        )
        for org in context.access.orgs_for(context.caller)
    )
    make_key = h.code(command_line("keys create NAME --org ORG", DEFAULT_ORG))
    note = h.p("A new organization starts with its first key: ", make_key, class_="faint")
    card = h.section(h.div(choices, class_="choices"), note, class_="card")
    return layout.page(context, "", "Organizations", h.h1("Organizations"), card)


def switch(context: Context) -> Response:
    context.access.switch(context.caller, context.query.one("org"))
    return layout.redirect("/")
