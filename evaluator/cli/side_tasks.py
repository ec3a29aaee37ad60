"""What `serve` and `dispatch` do on the side."""

from collections.abc import Sequence

from ..db import Database
from ..dispatch.alerting import alerting
from ..dispatch.periodic import Periodic
from ..dispatch.retention import retention, wiping
from ..dispatch.webhooks import sending
from ..settings import Settings


def side_tasks(
    db: Database, settings: Settings, orgs: Sequence[str] | None, *, is_dispatching: bool = True
) -> Periodic:
    """The tasks serve `orgs`, or every organization if that is None."""
    tasks = [alerting(db, settings)] if is_dispatching else []
    if settings.retention:
        tasks.append(retention(db, settings.retention, orgs))
    tasks.append(wiping(db))
    tasks.append(sending(db, settings.alert_url, orgs))  # Last, for what the others queue.
    return Periodic(tasks)
