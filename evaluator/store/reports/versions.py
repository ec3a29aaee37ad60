"""Which version of the evaluator scored the sessions of a chart, and where that changed."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ...db import Transaction
from ...times import HOUR


class Change(NamedTuple):
    at: int
    before: str | None
    after: str | None


class Stretch(NamedTuple):
    """When the sessions that one version scored started, for one agent and environment."""

    slot: int
    agent_id: str
    environment: str
    version: str | None
    first: int
    last: int


@dataclass
class Versions:
    """`sole` is by slot, agent and environment. In a `mixed` slot, only the results can tell."""

    sole: dict[tuple[int, str, str], str | None] = field(default_factory=dict)
    mixed: set[int] = field(default_factory=set)
    stretches: dict[tuple[int, str | None], list[Stretch]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def add(self, it: Stretch) -> None:
        if self.sole.setdefault((it.slot, it.agent_id, it.environment), it.version) != it.version:
            self.mixed.add(it.slot)
        self.stretches[it.slot, it.version].append(it)

    def changes(self, tx: Transaction, org: str) -> list[Change]:
        """Where one version took over from another.

        Walking back in time, another version came before only if it also scored before.
        Otherwise it is a backfill, which says nothing about when the evaluator changed.
        """

        groups = self.stretches.values()
        ends = sorted((max(group, key=_last) for group in groups), key=_last)
        starts = sorted(at for group in groups for it in group for at in (it.first, it.last))
        found: list[Change] = []
        newer = ends.pop()
        newer_scored = _scored_at(tx, org, newer)
        for it in reversed(ends):
            if it.version == newer.version or it.last == newer.last:
                continue
            if (scored := _scored_at(tx, org, it)) < newer_scored:
                found.append(
                    Change(starts[bisect_right(starts, it.last)], it.version, newer.version)
                )
                newer, newer_scored = it, scored
        return found[::-1]


def _scored_at(tx: Transaction, org: str, stretch: Stretch) -> int:
    """When its last session was scored. Adding 0 keeps the index by time from being chosen."""
    ((scored,),) = tx.all(
        "SELECT MIN(completed_at + 0) FROM evaluations WHERE org = :org AND latest = 1"
        " AND hour = :hour AND agent_id = :agent AND environment = :environment"
        " AND COALESCE(version, '') = :version AND started_at = :at",
        org=org,
        hour=stretch.last // HOUR,
        agent=stretch.agent_id,
        environment=stretch.environment,
        version=stretch.version or "",
        at=stretch.last,
    )
    return int(scored)


def _last(stretch: Stretch) -> int:
    return stretch.last
