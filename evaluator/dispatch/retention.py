"""The side tasks that prune sessions past EVALUATOR_RETENTION, and wipe what was erased."""

from collections.abc import Sequence

from ..db import Database
from ..store import erasure
from ..store.orgs import list_orgs
from ..times import HOUR, SECOND
from .periodic import Task


def retention(db: Database, span: int, orgs: Sequence[str] | None) -> Task:
    """The task prunes `orgs`, or every organization if that is None."""

    def prune() -> None:
        with db.read() as tx:
            before, chosen = tx.now - span, orgs or sorted(list_orgs(tx))
        for org in chosen:
            erasure.prune(db, org, before, "retention")
        erasure.wipe(db)

    return Task("retention", min(span / 10, HOUR) / SECOND, prune)


def wiping(db: Database) -> Task:
    """A wipe reads the whole file, so a large one is wiped less often."""
    return Task("wiping", 60, lambda: erasure.wipe(db), most_of_the_time=0.02)
