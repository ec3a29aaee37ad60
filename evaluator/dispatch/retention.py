"""The side task that prunes sessions once they are older than EVALUATOR_RETENTION."""

from collections.abc import Sequence

from ..db import Database
from ..store import erasure
from ..store.orgs import list_orgs
from ..times import HOUR, SECOND
from .periodic import Task


def retention(db: Database, span: int, orgs: Sequence[str] | None) -> Task:
    """For `orgs`, or for every organization."""

    def prune() -> None:
        with db.read() as tx:
            before, chosen = tx.now - span, orgs or sorted(list_orgs(tx))
        for org in chosen:
            erasure.prune(db, org, before, "retention")
        erasure.wipe(db)

    return Task("retention", min(span / 10, HOUR) / SECOND, prune)
