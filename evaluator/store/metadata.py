"""Sessions' scalar metadata, indexed by name and value."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence

from ..db import Row, Transaction, chunks
from ..jsontext import dumps
from ..text import storable
from ..trace.metadata import metadata_of, scalars
from ..wire import AgentEvent
from .distinct import distinct

COLUMNS = "org, name, value, session"
MAX_NAMES = 64
MAX_NAME_CHARS = 128
_MAX_VALUE_CHARS = 128
_HASH_CHARS = 24
_MOST_NAMES_OFFERED, _MOST_VALUES_OFFERED = 200, 20
# What OpenTelemetry's resource detectors and LangGraph add by themselves.
_BOOKKEEPING = ("telemetry.", "process.", "host.", "os.", "container.", "k8s.", "langgraph_", "ls_")
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)\.0+").fullmatch
_LATEST = (
    "session IN (SELECT id FROM sessions WHERE org = :org ORDER BY started_at DESC, id DESC"
    " LIMIT 200)"
)


def normalized(text: str) -> str:
    """The stored form of a value, which is its own stored form too.

    1.0 is 1, but 1.10 is not 1.1, since it may be a release. A long value ends in a hash.
    """
    text = whole[1] if (whole := _WHOLE_NUMBER(text)) else storable(text)
    if len(text) <= _MAX_VALUE_CHARS:
        return text
    digest = hashlib.sha256(text.encode()).hexdigest()[:_HASH_CHARS]
    return f"{text[: _MAX_VALUE_CHARS - _HASH_CHARS - 1]}…{digest}"


def rows(org: str, key: int, start: AgentEvent | None) -> list[Row]:
    """A session's first `MAX_NAMES` names, where bookkeeping comes last."""
    if not (start and (fields := metadata_of(start.payload))):
        return []
    found = {
        storable(name): value for name, value in scalars(fields) if 0 < len(name) <= MAX_NAME_CHARS
    }
    kept = sorted(found, key=lambda name: name.startswith(_BOOKKEEPING))[:MAX_NAMES]
    return [(org, name, normalized(_spelled(found[name])), key) for name in kept]


def names(tx: Transaction, org: str) -> list[str]:
    """Names to offer, sorted. Where there are too many, those of the latest sessions stay."""
    recent = Counter(it for (it,) in tx.all(f"SELECT name FROM metadata WHERE {_LATEST}", org=org))
    first = distinct(tx, "metadata", "name", "org = :org", _MOST_NAMES_OFFERED, org=org)
    recent.update(dict.fromkeys(first, 0))
    return sorted(name for name, _ in recent.most_common(_MOST_NAMES_OFFERED))


def common_values(tx: Transaction, org: str, name: str) -> list[str]:
    """Values to offer: the commonest among the latest sessions, and then older ones."""
    rows = tx.all(f"SELECT name, value FROM metadata WHERE {_LATEST}", org=org)
    recent = Counter(sorted(value for its, value in rows if its == name))
    where = "org = :org AND name = :name"
    first = distinct(tx, "metadata", "value", where, _MOST_VALUES_OFFERED, org=org, name=name)
    recent.update(dict.fromkeys(first, 0))
    return [value for value, _ in recent.most_common(_MOST_VALUES_OFFERED)]


def of_sessions(tx: Transaction, keys: Sequence[int]) -> dict[int, dict[str, str]]:
    found: dict[int, dict[str, str]] = {key: {} for key in keys}
    sql = "SELECT session, name, value FROM metadata WHERE session IN :keys"
    for chunk in chunks(keys):
        for key, name, value in sorted(tx.all(sql, keys=list(chunk))):
            found[key][name] = value
    return found


def _spelled(value: str | float) -> str:
    return value if isinstance(value, str) else dumps(value)
