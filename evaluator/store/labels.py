"""What people think of sessions: one label for each session, name and author."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..db import Row, Transaction, chunks
from ..ingest.redacting import configured_redactor
from ..text import shorten, storable
from ..times import format_time
from .conditions import SESSIONS
from .distinct import distinct
from .filter_values import LabelTest
from .filters import Filter
from .paging import Order, Page, read_page
from .redaction_key import key_in
from .results import Json
from .selection import matching
from .where import Where

MAX_NAME = 100
MAX_AUTHOR = 300
MAX_NOTE = 2000

_JOINED = "labels b JOIN sessions s ON s.id = b.session"
_COLUMNS = (
    "s.session_id, b.name, b.value, b.is_pass_fail, b.note, b.author, b.given_at, b.drawn_from"
)
_PUT = """
INSERT INTO labels (org, session, name, author, value, is_pass_fail, note, given_at)
VALUES (:org, :session, :name, :author, :value, :is_pass_fail, :note, :now)
ON CONFLICT (session, name, author) DO UPDATE SET
    value = :value, is_pass_fail = :is_pass_fail, note = :note, given_at = :now
"""


class BadLabel(ValueError):
    """A label that cannot be stored. The message names the part, and says why."""


class Label(NamedTuple):
    session: int
    session_id: str
    author: str
    value: float  # A pass is 1 and a fail is 0.
    is_pass_fail: bool
    drawn_from: str | None  # Only a random label has this, which `sampling` writes and reads.


class Opinion(NamedTuple):
    session: int
    author: str
    value: bool | float
    note: str | None = None


def put(
    tx: Transaction,
    org: str,
    session_key: int,
    name: str,
    value: bool | float,
    author: str,
    *,
    note: str | None = None,
) -> None:
    """Replace the author's label, which stays random if it was. The note is redacted."""
    put_all(tx, org, name, [Opinion(session_key, author, value, note)])


def put_all(tx: Transaction, org: str, name: str, opinions: Sequence[Opinion]) -> None:
    name, redactor = checked_name(name), configured_redactor(key_in(tx))
    rows = [
        {
            **it._asdict(),
            "org": org,
            "name": name,
            "value": float(it.value),
            "is_pass_fail": int(isinstance(it.value, bool)),
            "note": it.note and storable(redactor.text(it.note)),
            "now": tx.now,
        }
        for it in map(checked, opinions)
    ]
    # The lock keeps a label from landing on a session that is being erased.
    sql = "SELECT id FROM sessions WHERE org = :org AND id IN :keys ORDER BY id {locked}"
    for keys in chunks(sorted({it.session for it in opinions})):
        if len(tx.all(sql, org=org, keys=keys)) < len(keys):
            raise BadLabel("the session has just been deleted")
    tx.run_each(_PUT, rows)


def remove(tx: Transaction, session_key: int, name: str, author: str) -> bool:
    sql = "DELETE FROM labels WHERE session = :key AND name = :name AND author = :author"
    return tx.run(sql, key=session_key, name=_stored(name), author=_stored(author)) > 0


def move(tx: Transaction, old_key: int, new_key: int) -> None:
    """Move the labels of a session that has become part of another.

    They stop being random, since that session was not drawn. Its own labels take precedence.
    """
    tx.run(
        "UPDATE labels SET session = :new, drawn_from = NULL"
        " WHERE session = :old AND NOT EXISTS (SELECT 1 FROM labels x"
        " WHERE x.session = :new AND x.name = labels.name AND x.author = labels.author)",
        old=old_key,
        new=new_key,
    )


def labelled(tx: Transaction, org: str, session_ids: Sequence[str]) -> set[str]:
    sql = f"SELECT s.session_id FROM {_JOINED} WHERE s.org = :org AND s.session_id IN :ids"
    return {it for ids in chunks(session_ids) for (it,) in tx.all(sql, org=org, ids=ids)}


def names(tx: Transaction, org: str) -> list[str]:
    return distinct(tx, "labels", "name", "org = :org", org=org)


def of_session(tx: Transaction, session_key: int) -> list[Json]:
    sql = f"SELECT {_COLUMNS} FROM {_JOINED} WHERE b.session = :key ORDER BY b.name, b.id"
    return [_as_json(row) for row in tx.all(sql, key=session_key)]


def one(tx: Transaction, session_key: int, name: str, author: str) -> Json:
    test = "b.session = :key AND b.name = :name AND b.author = :author"
    sql = f"SELECT {_COLUMNS} FROM {_JOINED} WHERE {test}"
    (row,) = tx.all(sql, key=session_key, name=_stored(name), author=_stored(author))
    return _as_json(row)


def listing(
    tx: Transaction, wanted: Filter, limit: int, cursor: str | None = None, name: str = ""
) -> Page[Json]:
    """List the labels on the sessions that the filter selects, newest first."""
    select = f"{_COLUMNS} FROM {_JOINED}"
    where, order = _matching(tx, wanted, name), Order.by_time("b", "given_at")
    page = read_page(tx, select, where, order, limit, cursor)
    return Page([_as_json(row) for row in page.rows], page.next_cursor)


def selected(tx: Transaction, wanted: Filter, name: str) -> list[Label]:
    """List the labels of this name on the sessions that the filter selects, oldest first."""
    where = _matching(tx, wanted, name).add("b.name = ?", _stored(name))
    columns = "b.session, s.session_id, b.author, b.value, b.is_pass_fail = 1, b.drawn_from"
    sql = f"SELECT {columns} FROM {_JOINED} WHERE {where} ORDER BY b.id"
    return list(map(Label._make, tx.all(sql, **where.parameters)))


def spelled(value: bool | float) -> str:
    return "pass" if value is True else "fail" if value is False else f"{value:.15g}"


def checked(opinion: Opinion) -> Opinion:
    note = (opinion.note or "").strip()
    if len(note) > MAX_NOTE:
        raise BadLabel(f"note: expected at most {MAX_NOTE:,} characters")
    if abs(opinion.value) > 1e15 or math.isnan(opinion.value):
        raise BadLabel("value: expected a number between -1e15 and 1e15")
    author = _checked_text(opinion.author, "author", MAX_AUTHOR)
    return opinion._replace(author=author, note=note or None)


def checked_name(name: str) -> str:
    """A filter reads what follows an equals sign as a value, so a name cannot hold one."""
    if "=" in name:
        raise BadLabel(f"name: {shorten(name, 40)!r} cannot hold an equals sign")
    return _checked_text(name, "name", MAX_NAME)


def _matching(tx: Transaction, wanted: Filter, name: str) -> Where:
    if wanted.text and name:  # Only the labelled sessions need to be searched.
        wanted = replace(wanted, labels={_stored(name): [LabelTest()], **wanted.labels})
    sessions, where = matching(tx, SESSIONS, wanted), Where("b", wanted.org)
    where.parameters |= sessions.parameters
    return where.add(str(sessions)).any_of("name", [_stored(name)] if name else [])


def _checked_text(text: str, part: str, most: int) -> str:
    if not 0 < len(_stored(text)) <= most:
        raise BadLabel(f"{part}: expected 1 to {most} characters")
    return _stored(text)


def _stored(text: str) -> str:
    return storable(text.strip())


def _as_json(row: Row) -> Json:
    session_id, name, value, is_pass_fail, note, author, given_at, drawn_from = row
    return {
        "session_id": session_id,
        "name": name,
        "value": bool(value) if is_pass_fail else value,
        "note": note,
        "author": author,
        "given_at": format_time(given_at),
        "is_random": drawn_from is not None,
    }
