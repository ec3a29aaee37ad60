"""Which jobs go next: live sessions before backfills, with organizations taking turns."""

from collections.abc import Sequence
from itertools import count

from ..db import Transaction
from ..store import queue
from ..store.queue import Job


class Turns:
    def __init__(self, orgs: Sequence[str] | None, lease: int) -> None:
        self._orgs = orgs
        self._lease = lease
        self._lanes: dict[str, int] = {}  # The best lane of each organization that has due jobs.
        self._last_served: dict[str, int] = {}
        self._clock = count(1)
        self._has_suspects = False

    def survey(self, tx: Transaction) -> None:
        """Look at who is waiting. This costs a query for each organization, so not each round."""
        self._lanes = queue.best_lanes(tx, self._orgs)
        self._has_suspects = queue.has_suspects(tx, list(self._lanes))

    def expect_suspects(self) -> None:
        self._has_suspects = True

    def claim(self, tx: Transaction, free: int, *, is_idle: bool) -> list[Job]:
        """A job that must go alone waits until nothing is in flight, and so does every other."""
        if self._has_suspects:
            if not is_idle:
                return []
            if jobs := queue.claim_suspect(tx, self._lease, self._orgs):
                return jobs
            self._has_suspects = False
        jobs = []
        for org in sorted(
            self._lanes, key=lambda it: (self._lanes[it], self._last_served.get(it, 0))
        ):
            if len(jobs) == free:
                break
            jobs += queue.claim(tx, free - len(jobs), self._lease, org)
            self._last_served[org] = next(self._clock)
            if len(jobs) < free:
                del self._lanes[org]
        return jobs
