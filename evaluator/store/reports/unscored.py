"""The sessions that a comparison leaves out, because they have no result yet."""

from dataclasses import replace

from ...db import Transaction
from ...text import plural
from ..conditions import SESSIONS
from ..selection import matching
from .splits import Split

_NO_RESULT = "NOT EXISTS (SELECT 1 FROM evaluations r WHERE r.session = s.id)"


def about_unscored(tx: Transaction, split: Split) -> str | None:
    """Runs that crashed are scored last, so a comparison without them can look too good."""
    baseline, candidate = split.baseline.wanted, split.candidate.wanted
    count = 0
    # Two versions of the evaluator are compared on the same sessions.
    for wanted in [baseline] if baseline == candidate else [baseline, candidate]:
        where = matching(tx, SESSIONS, replace(wanted, latest=True))
        sql = f"SELECT COUNT(*) FROM sessions s WHERE {where} AND {_NO_RESULT}"
        count += tx.all(sql, **where.parameters)[0][0]
    return f"This leaves out {plural(count, 'session')} with no result yet." if count else None
