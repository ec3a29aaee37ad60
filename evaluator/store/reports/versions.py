"""Which version of the evaluator scored the sessions of a chart, and where that changed."""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from ...db import Transaction


class VersionChange(NamedTuple):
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


def version_changes(tx: Transaction, org: str, stretches: list[Stretch]) -> list[VersionChange]:
    """Where one version took over from another.

    Walking back in time, another version came before only if it also scored before.
    Otherwise it is a backfill, which says nothing about when the evaluator changed.
    """
    slots: dict[tuple[int, str | None], list[Stretch]] = defaultdict(list)
    for it in stretches:
        slots[it.slot, it.version].append(it)
    ends = sorted((max(group, key=_last) for group in slots.values()), key=_last)
    starts = sorted(at for it in stretches for at in (it.first, it.last))
    found: list[VersionChange] = []
    newer = ends.pop()
    newer_scored = _scored_at(tx, org, newer)
    for it in reversed(ends):
        if it.version == newer.version or it.last == newer.last:
            continue
        if (scored := _scored_at(tx, org, it)) < newer_scored:
            found.append(
                VersionChange(starts[bisect_right(starts, it.last)], it.version, newer.version)
            )
            newer, newer_scored = it, scored
    return found[::-1]


def _scored_at(tx: Transaction, org: str, stretch: Stretch) -> int:
    """Find when its last session was scored. Adding 0 keeps the index by time from being chosen."""
    ((scored,),) = tx.all(
        "SELECT MIN(completed_at + 0) FROM evaluations WHERE org = :org AND latest = 1"
        " AND agent_id = :agent AND environment = :environment"
        " AND COALESCE(version, '') = :version AND started_at = :at",
        org=org,
        agent=stretch.agent_id,
        environment=stretch.environment,
        version=stretch.version or "",
        at=stretch.last,
    )
    return int(scored)


def _last(stretch: Stretch) -> int:
    return stretch.last
