"""The /v1 routes that give and list labels."""

import json

from ..db import Transaction
from ..ingest.redacting import configured_redactor
from ..store import keys, labels, sessions
from ..store.conditions import SESSIONS
from ..store.filter_values import require_value
from ..store.redaction_key import key_in
from ..store.results import Json
from ..text import shorten
from ..web.messages import HttpError, Response, json_response
from .api import PAGING, filter_for, listing, org_alone, paging
from .context import Context

_MAX_BODY_BYTES = 64 * 1024
_MAX_END_USER = 128
_TEXT = (str, type(None))
_FIELDS: dict[str, tuple[tuple[type, ...], str]] = {
    "name": ((str,), "a string"),
    "value": ((bool, int, float), "true, false or a number"),
    "note": (_TEXT, "a string"),
    "author": (_TEXT, "a string"),
}


def add_label(context: Context, session_id: str) -> Response:
    """The reply holds only the caller's own label, since the key may have no right to read."""
    org, body = org_alone(context), _read_body(context)
    name = labels.checked_name(body["name"])
    with context.db.write() as tx:
        key = sessions.find(tx, org, session_id).key
        author = _author(context, tx, body.get("author"))
        labels.put(tx, org, key, name, body["value"], author, note=body.get("note"))
        return json_response(labels.one(tx, key, name, author))


def list_labels(context: Context) -> Response:
    wanted = filter_for(context, SESSIONS, "name", *PAGING)
    require_value("name", context.query.given.get("name", []))
    with context.db.read() as tx:
        page = labels.listing(tx, wanted, *paging(context, 50, 200), context.query.one("name"))
    return listing("labels", page)


def _read_body(context: Context) -> Json:
    try:
        body = json.loads(context.request.read(_MAX_BODY_BYTES))
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise HttpError(400, 'expected a JSON object such as {"name": "helpful", "value": true}')
    for name in body.keys() - _FIELDS.keys():
        raise HttpError(400, f"{shorten(name, 40)}: not supported; send {', '.join(_FIELDS)}")
    for name, (types, expected) in _FIELDS.items():
        if not isinstance(body.get(name), types):
            raise HttpError(400, f"{name}: expected {expected}")
    return body


def _author(context: Context, tx: Transaction, end_user: str | None) -> str:
    """An end user goes under the key's name, so that no key can speak as another."""
    if end_user is None:
        return context.caller.name
    if not 0 < len(end_user.strip()) <= _MAX_END_USER:
        raise HttpError(400, f"author: expected 1 to {_MAX_END_USER} characters")
    author = f"{context.caller.name}/{configured_redactor(key_in(tx)).text(end_user.strip())}"
    if context.org in keys.orgs_with(tx, author):
        raise HttpError(400, f"author: {author!r} is the name of a key")
    return author
