"""Two sides of the stored results, their comparison, and the causes of what changed."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ...analysis.causes import META, Cause, explain
from ...analysis.comparison import (
    REGRESSED,
    Change,
    Outcome,
    Run,
    Trait,
    by_task,
    compare,
    result_traits,
)
from ...db import Transaction, chunks
from ...text import shorten, storable
from .. import metadata
from ..conditions import EVALUATIONS
from ..filters import Filter, FilterError
from ..results import Json
from ..selection import matching
from . import errors
from .splits import Part, Split

_NEWEST = 5000


@dataclass
class Sides:
    """The results on both sides of a split.

    `keys` has each session's key, by its id. `tasks` has each session's task, by its key.
    """

    tx: Transaction
    split: Split
    baseline: Run = field(default_factory=dict)
    candidate: Run = field(default_factory=dict)
    keys: dict[str, int] = field(default_factory=dict)
    tasks: dict[int, str] | None = None
    _traits: dict[int, list[Trait]] = field(default_factory=dict)

    @classmethod
    def read(cls, tx: Transaction, split: Split, newest: int | None = None) -> "Sides":
        sides = cls(tx, split)
        sides.baseline = sides._run(split.baseline, newest)
        sides.candidate = sides._run(split.candidate, newest)
        return sides

    def pair_by(self, name: str, option: str) -> None:
        """Compare tasks from now on. A session's task is its value of a metadata field.

        Sessions with no task are dropped, so that no cause is looked for among them.
        """
        name = storable(name).removeprefix(META)
        sql = "SELECT session, value FROM metadata WHERE org = :org AND name = :name"
        self.tasks = dict(self.tx.all(sql, org=self.split.baseline.wanted.org, name=name))
        self.baseline, self.candidate = (
            {it: run[it] for it in run if self.keys[it] in self.tasks}
            for run in (self.baseline, self.candidate)
        )
        if self.keys and not (self.baseline or self.candidate):
            raise FilterError(f"{option}: no session here has the metadata {shorten(name, 60)!r}")

    def changes(self, lower_is_better: Collection[str], only: Collection[str]) -> list[Change]:
        runs = [self.baseline, self.candidate]
        if (tasks := self.tasks) is not None:
            runs = [by_task(run, lambda name: tasks[self.keys[name]]) for run in runs]
        return compare(runs[0], runs[1], lower_is_better, only)

    def causes(self, change: Change, *, from_events: bool = True) -> list[Cause]:
        """Without `from_events`, only what the results themselves name is looked at."""
        more = self._session_traits if from_events else None
        found = explain(change, self.baseline, self.candidate, more)
        return [it for it in found if it.facet != self.split.facet]

    def _run(self, part: Part, newest: int | None) -> Run:
        where = matching(self.tx, EVALUATIONS, replace(part.wanted, latest=part.version is None))
        if part.version is not None:
            where.add(
                "e.version = ? AND e.id = (SELECT MAX(l.id) FROM evaluations l"
                " WHERE l.session = e.session AND l.version = e.version)",
                part.version,
            )
        sql = (
            "SELECT e.session, e.session_id, e.status, e.scores, e.errors, e.agent_id,"
            f" e.environment, e.version FROM evaluations e WHERE {where}"
            " ORDER BY e.started_at DESC, e.id DESC"
        )
        run = {}
        for key, name, status, scores, failed, *named in self.tx.all(
            f"{sql} LIMIT {newest:d}" if newest else sql, **where.parameters
        ):
            self.keys[name] = key
            run[name] = Outcome(
                json.loads(scores) if scores else {},
                tuple(json.loads(failed)) if failed else (),
                status != "done",
                result_traits(*named),
            )
        return run

    def _session_traits(self, names: Collection[str]) -> dict[str, list[Trait]]:
        tx, traits = self.tx, self._traits
        keys = sorted({self.keys[name] for name in names} - traits.keys())
        for key, fields in metadata.of_sessions(tx, keys).items():
            traits[key] = [Trait(META + name, value) for name, value in fields.items()]
        for key, labels in errors.of_sessions(tx, keys).items():
            traits[key] += (Trait("error", label) for label in labels)
        sql = (
            "SELECT DISTINCT session, name FROM calls"
            " WHERE session IN :keys AND kind = 'model' AND name <> ''"
        )
        for chunk in chunks(keys):
            for key, model in tx.all(sql, keys=list(chunk)):
                traits[key].append(Trait("model", model))
        return {name: traits[self.keys[name]] for name in names}


def causes_of_change(
    tx: Transaction, before: Filter, after: Filter, key: str, *, lower_is_better: bool
) -> list[Json]:
    """Why `key` got worse, from the newest sessions of each side. Nothing, if it did not."""
    sides = Sides.read(tx, Split(Part(before), Part(after)), _NEWEST)
    sides.baseline, sides.candidate = (
        {name: it for name, it in run.items() if key in it.scores}
        for run in (sides.baseline, sides.candidate)
    )
    (change,) = sides.changes([key] if lower_is_better else [], [key])
    return [it.row() for it in sides.causes(change)] if change.verdict == REGRESSED else []
