"""What the rule for each kind of alert is given, and what it gives back.

A rule is `findings(facts, notes)`. It may change its notes, which are kept as JSON for next time.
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
NEW_NORMAL_AFTER = 7 * DAY  # An alert that has been open this long resolves.


class Subject(NamedTuple):
    """At most one alert is open for each subject."""

    kind: str
    agent_id: str | None = None
    environment: str | None = None
    key: str | None = None

    @classmethod
    def of(cls, alert: Alert) -> "Subject":
        return cls(alert.kind, alert.agent_id, alert.environment, alert.key)

    @classmethod
    def of_series(cls, kind: str, series: Series) -> "Subject":
        return cls(kind, series.agent_id, series.environment, series.key)

    @property
    def note_name(self) -> str:
        return dumps([self.agent_id, self.environment, self.key])

    def headline(self, happened: str) -> str:
        who = short_name(self.agent_id or "")
        whose = who if self.key is None else f"{who}'s `{short_name(self.key)}`"
        return f"{whose} {happened}, in {short_name(self.environment or '')}."


class Report(NamedTuple):
    began_at: int
    text: str
    causes: Sequence[Json] = ()
    sessions: Sequence[str] = ()


class Finding(NamedTuple):
    """A report opens the subject's alert or brings it up to date. None resolves it."""

    subject: Subject
    report: Report | None


class Facts(NamedTuple):
    """Results recorded from `since` on are new, though the last check may have seen a few.

    `agents` has the last start among the new results of each agent and environment.
    """

    tx: Transaction
    org: str
    settings: Settings
    since: int
    agents: dict[tuple[str, str], int]
    arrivals: dict[Series, list[Arrival]]
    open_alerts: dict[Subject, Alert]
    drain_held_by: str | None

    @property
    def day_ago(self) -> int:
        return self.tx.now - DAY

    def when(self, at: int) -> str:
        day = "" if at // DAY == self.tx.now // DAY else " on %Y-%m-%d"
        return from_micros(at).strftime(f"at %H:%M UTC{day}")


def short_name(name: str) -> str:
    return shorten(name, 100)
