"""Which labels are a random sample, and of which sessions.

A random label's `drawn_from` has a line of JSON for each population that its session was drawn
from. The label counts for that population, and for any part of it.
"""

import json
from collections.abc import Collection
from typing import NamedTuple

from ..db import Transaction, chunks
from ..jsontext import dumps
from ..times import EARLIEST, LATEST
from .filters import Filter

# These cannot depend on how a session went. Any other field might, including one added later.
_NEUTRAL = {
    "started_from",
    "started_until",
    "root_agents",
    "session_environments",
    "metadata",
    "latest",
}


class Population(NamedTuple):
    """The sessions that a draw could have picked.

    A session that was stored after `fixed_at` has a key above `last_key`, whenever it started.
    `limits` has the values that were allowed for the agent, the environment and metadata.
    """

    fixed_at: int
    last_key: int
    started_from: int
    started_until: int
    limits: dict[str, list[str]]

    def holds(self, key: int, started_at: int) -> bool:
        """The caller has already checked the session against the limits."""
        return key <= self.last_key and self.started_from <= started_at < self.started_until

    def covers(self, other: "Population") -> bool:
        return (
            other.last_key <= self.last_key
            and self.started_from <= other.started_from
            and other.started_until <= self.started_until
            and all(
                name in other.limits and set(other.limits[name]) <= set(values)
                for name, values in self.limits.items()
            )
        )

    def cut_to_span_of(self, other: "Population") -> "Population":
        """Keep the part that was stored and started within the other's time."""
        return self._replace(
            last_key=min(self.last_key, other.last_key),
            started_from=max(self.started_from, other.started_from),
            started_until=min(self.started_until, other.started_until),
        )


def is_neutral(wanted: Filter) -> bool:
    """A draw is a random sample only under a neutral filter."""
    return _NEUTRAL.issuperset(wanted.given())


def population(tx: Transaction, wanted: Filter) -> Population:
    """Fix the sessions that the filter's neutral fields select now."""
    ((last_key,),) = tx.all("SELECT COALESCE(MAX(id), 0) FROM sessions")
    limits = {"agent": wanted.root_agents, "env": wanted.session_environments}
    limits |= {f"meta.{name}": values for name, values in sorted(wanted.metadata.items())}
    return Population(
        tx.now,
        last_key,
        EARLIEST if wanted.started_from is None else wanted.started_from,
        LATEST if wanted.started_until is None else wanted.started_until,
        {name: sorted(set(values)) for name, values in limits.items() if values},
    )


def population_around(tx: Transaction, org: str, keys: Collection[int]) -> Population:
    """A sample that was drawn elsewhere is known to cover only the time that its sessions span."""
    sql = "SELECT started_at FROM sessions WHERE id IN :keys"
    starts = [at for some in chunks(list(keys)) for (at,) in tx.all(sql, keys=some)]
    return population(tx, Filter(org, started_from=min(starts), started_until=max(starts) + 1))


def read(drawn_from: str | None) -> list[Population]:
    return [Population(*json.loads(line)) for line in (drawn_from or "").split("\n") if line]


def record(
    tx: Transaction, drawn: Population, name: str, labelled: Collection[tuple[int, str]]
) -> None:
    """Count the labels of these sessions and authors as drawn at random from a population."""
    sql = "SELECT session, author, id, drawn_from FROM labels WHERE session IN :keys AND name = :it"
    changes = []
    for keys in chunks(sorted({key for key, _ in labelled})):
        for key, author, number, drawn_from in tx.all(sql, keys=keys, it=name):
            earlier = read(drawn_from)
            if (key, author) in labelled and not any(it.covers(drawn) for it in earlier):
                kept = [it for it in earlier if not drawn.covers(it)]
                changes.append({"id": number, "lines": "\n".join(map(dumps, [*kept, drawn]))})
    tx.run_each("UPDATE labels SET drawn_from = :lines WHERE id = :id", changes)
