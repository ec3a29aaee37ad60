"""What the rule for each kind of alert is given, and what it gives back.

A rule is `findings(look, notes)`. It may change its notes, which are kept as JSON for next time.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ...db import Transaction
from ...jsontext import dumps
from ...settings import Settings
from ...store.alert_checks import Arrival, Series
from ...store.alerts import Alert
from ...store.results import Json
from ...text import shorten
from ...times import DAY, from_micros

EXAMPLES = 5
LONGEST = 7 * DAY  # What lasts this long is the new normal.


class Subject(NamedTuple):
    """At most one alert is open for each."""

    kind: str
    agent_id: str | None = None
    environment: str | None = None
    key: str | None = None

    @classmethod
    def of(cls, alert: Alert) -> "Subject":
        return cls(alert.kind, alert.agent_id, alert.environment, alert.key)

    @property
    def note_name(self) -> str:
        return dumps([self.agent_id, self.environment, self.key])


class Report(NamedTuple):
    began_at: int
    text: str
    causes: Sequence[Json] = ()
    sessions: Sequence[str] = ()


class Finding(NamedTuple):
    """A report opens the subject's alert or brings it up to date. None resolves it."""

    subject: Subject
    report: Report | None


class Look(NamedTuple):
    """Results recorded from `since` on are new, though the last check may have seen a few."""

    tx: Transaction
    org: str
    settings: Settings
    since: int
    agents: dict[tuple[str, str], int]
    arrivals: dict[Series, list[Arrival]]
    opened: dict[Subject, Alert]
    held: str | None

    @property
    def day_ago(self) -> int:
        return self.tx.now - DAY

    def when(self, at: int) -> str:
        day = "" if at // DAY == self.tx.now // DAY else " on %Y-%m-%d"
        return from_micros(at).strftime(f"at %H:%M UTC{day}")


def named(name: str) -> str:
    return shorten(name, 100)
