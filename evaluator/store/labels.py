"""What people think of sessions: one label for each session, name and author."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..db import Transaction, chunks
from ..ingest.redacting import configured_redactor
from ..text import shorten, storable
from ..times import format_time
from .conditions import SESSIONS
from .filters import Filter
from .redaction_key import key_in
from .results import Json
from .selection import matching
from .sessions import NoSuchSession
from .where import distinct

MAX_NAME = 100
MAX_AUTHOR = 300
MAX_NOTE = 2000

_JOINED = "labels b JOIN sessions s ON s.id = b.session"
_COLUMNS = (
    "s.session_id, b.name, b.value, b.is_pass_fail, b.note, b.author, b.given_at, b.is_random"
)
_PUT = """
INSERT INTO labels
    (org, session, name, author, value, is_pass_fail, note, given_at, is_random, drawn_from)
VALUES (:org, :key, :name, :author, :value, :is_pass_fail, :note, :now, :is_random, :drawn_from)
ON CONFLICT (session, name, author) DO UPDATE SET
    value = excluded.value, is_pass_fail = excluded.is_pass_fail, note = excluded.note,
    given_at = excluded.given_at,
    is_random = CASE WHEN labels.is_random = 1 THEN 1 ELSE excluded.is_random END,
    drawn_from = CASE
        WHEN labels.is_random = 0 THEN excluded.drawn_from
        WHEN excluded.is_random = 1 AND excluded.drawn_from IS NULL THEN NULL
        ELSE labels.drawn_from END
"""


class BadLabel(ValueError):
    """A label that cannot be stored. The message names the part, and says why."""


class Label(NamedTuple):
    session: int
    session_id: str
    author: str
    value: float  # A pass is 1 and a fail is 0.
    is_pass_fail: bool
    is_random: bool
    drawn_from: str | None = None  # `review.is_sample_of` reads it.


class Opinion(NamedTuple):
    session: int
    author: str
    value: bool | float
    note: str | None = None
    is_random: bool = False
    drawn_from: str | None = None


def put(
    tx: Transaction,
    org: str,
    session_key: int,
    name: str,
    value: bool | float,
    author: str,
    *,
    note: str | None = None,
    is_random: bool = False,
    drawn_from: str | None = None,
) -> None:
    """It replaces the author's old label, and stays random if that was. The note is redacted."""
    put_all(tx, org, name, [Opinion(session_key, author, value, note, is_random, drawn_from)])


def put_all(tx: Transaction, org: str, name: str, opinions: Sequence[Opinion]) -> None:
    name, redactor = checked_name(name), configured_redactor(key_in(tx))
    rows = [
        {
            "org": org,
            "key": it.session,
            "name": name,
            "author": _checked_text(it.author, "author", MAX_AUTHOR),
            "value": _checked_value(it.value),
            "is_pass_fail": int(isinstance(it.value, bool)),
            "note": storable(redactor.text(_checked_note(it.note or ""))) or None,
            "now": tx.now,
            "is_random": int(it.is_random),
            "drawn_from": it.drawn_from,
        }
        for it in opinions
    ]
    # The lock keeps a label from landing on a session that is being erased.
    sql = "SELECT id FROM sessions WHERE org = :org AND id IN :keys ORDER BY id {locked}"
    for keys in chunks(sorted({it.session for it in opinions})):
        if len(tx.all(sql, org=org, keys=keys)) < len(keys):
            raise NoSuchSession("the session has just been deleted")
    tx.run_each(_PUT, rows)


def remove(tx: Transaction, session_key: int, name: str, author: str) -> bool:
    sql = "DELETE FROM labels WHERE session = :key AND name = :name AND author = :author"
    return tx.run(sql, key=session_key, name=_stored(name), author=_stored(author)) > 0


def names(tx: Transaction, org: str) -> list[str]:
    return distinct(tx, "labels", "name", "org = :org", org=org)


def of_session(tx: Transaction, session_key: int) -> list[Json]:
    sql = f"SELECT {_COLUMNS} FROM {_JOINED} WHERE b.session = :key ORDER BY b.name, b.id"
    return [_as_json(*row) for row in tx.all(sql, key=session_key)]


def selected(tx: Transaction, wanted: Filter, name: str) -> list[Label]:
    """The labels of this name on the sessions that the filter selects, oldest first."""
    where = matching(tx, SESSIONS, wanted).add("b.org = :org AND b.name = ?", _stored(name))
    columns = (
        "b.session, s.session_id, b.author, b.value, b.is_pass_fail, b.is_random, b.drawn_from"
    )
    sql = f"SELECT {columns} FROM {_JOINED} WHERE {where} ORDER BY b.id"
    return [
        Label(key, session_id, author, value, bool(is_pass_fail), bool(is_random), drawn_from)
        for key, session_id, author, value, is_pass_fail, is_random, drawn_from in tx.all(
            sql, **where.parameters
        )
    ]


def checked_name(name: str) -> str:
    """A filter reads what follows an equals sign as a value, so a name cannot hold one."""
    if "=" in name:
        raise BadLabel(f"name: {shorten(name, 40)!r} cannot hold an equals sign")
    return _checked_text(name, "name", MAX_NAME)


def _checked_text(text: str, part: str, most: int) -> str:
    if not 0 < len(_stored(text)) <= most:
        raise BadLabel(f"{part}: expected 1 to {most} characters")
    return _stored(text)


def _checked_note(note: str) -> str:
    if len(note) > MAX_NOTE:
        raise BadLabel(f"note: expected at most {MAX_NOTE:,} characters")
    return note.strip()


def _checked_value(value: float) -> float:
    if abs(value) > 1e15 or math.isnan(value):
        raise BadLabel("value: expected a number between -1e15 and 1e15")
    return float(value)


def _stored(text: str) -> str:
    return storable(text.strip())


def _as_json(
    session_id: str,
    name: str,
    value: float,
    is_pass_fail: int,
    note: str | None,
    author: str,
    given_at: int,
    is_random: int,
) -> Json:
    return {
        "session_id": session_id,
        "name": name,
        "value": bool(value) if is_pass_fail else value,
        "note": note,
        "author": author,
        "given_at": format_time(given_at),
        "is_random": bool(is_random),
    }
