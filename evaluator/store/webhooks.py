"""The queue of webhooks. A row names an alert and what happened to it.

The body is made when it is sent, so the queue holds nothing that an erasure must reach.
"""

from typing import NamedTuple

from ..db import Transaction
from ..db.queue import Lease, Queue
from ..times import DAY, MINUTE

GIVE_UP_AFTER = DAY
_LEASE = MINUTE
_QUEUE = Queue("webhooks", "org, alert, event")
_ALL_ORGS = "*"
_IS_NEXT = (
    "NOT EXISTS (SELECT 1 FROM webhooks AS earlier"
    " WHERE earlier.alert = webhooks.alert AND earlier.id < webhooks.id)"
)
Orgs = list[str] | None  # None is every organization.


class Webhook(NamedTuple):
    lease: Lease
    org: str
    alert: int
    event: str


def enqueue(tx: Transaction, alert: int, event: str) -> None:
    tx.run(
        "INSERT INTO webhooks (due_at, queued_at, org, alert, event)"
        " SELECT :now, :now, org, id, :event FROM alerts WHERE id = :alert",
        now=tx.now,
        alert=alert,
        event=event,
    )


def count_waiting(tx: Transaction, orgs: Orgs) -> int:
    ((count,),) = tx.all(f"SELECT COUNT(*) FROM webhooks WHERE {_among(orgs)}", orgs=orgs)
    return int(count)


def claim(tx: Transaction, orgs: Orgs) -> Webhook | None:
    """Lease the oldest that is due. An alert's resolving waits for its opening to be sent."""
    found = _QUEUE.claim(tx, 1, _LEASE, f"{_among(orgs)} AND {_IS_NEXT}", "id", orgs=orgs)
    return next((Webhook(lease, *row) for lease, row in found), None)


def finish(tx: Transaction, webhook: Webhook) -> None:
    _QUEUE.remove(tx, list(_QUEUE.held(tx, [webhook.lease])))


def put_off(tx: Transaction, webhook: Webhook, wait: int) -> None:
    _QUEUE.update(tx, webhook.lease, due_at=tx.now + wait, leased=0)


def hasten(tx: Transaction, orgs: Orgs) -> None:
    """End the backoff of the webhooks that no host is sending."""
    sql = f"UPDATE webhooks SET due_at = :now WHERE leased = 0 AND {_among(orgs)}"
    tx.run(sql, now=tx.now, orgs=orgs)


def expire(tx: Transaction, orgs: Orgs) -> int:
    """Drop the webhooks that have waited longer than `GIVE_UP_AFTER`, and count them."""
    sql = f"DELETE FROM webhooks WHERE queued_at < :oldest AND {_among(orgs)}"
    return tx.run(sql, oldest=tx.now - GIVE_UP_AFTER, orgs=orgs)


def note_sender(tx: Transaction, orgs: Orgs) -> None:
    tx.run_each(
        "INSERT INTO webhook_senders (org, seen_at) VALUES (:org, :now)"
        " ON CONFLICT (org) DO UPDATE SET seen_at = :now",
        [{"org": org, "now": tx.now} for org in sorted(orgs or [_ALL_ORGS])],
    )


def drop_unwanted(tx: Transaction, orgs: Orgs) -> None:
    """A host with no URL drops webhooks, unless a host that has one may come back for them."""
    tx.run(
        f"DELETE FROM webhooks WHERE {_among(orgs)} AND NOT EXISTS (SELECT 1 FROM webhook_senders"
        " AS sender WHERE sender.org IN (webhooks.org, :all) AND seen_at >= :oldest)",
        orgs=orgs,
        all=_ALL_ORGS,
        oldest=tx.now - GIVE_UP_AFTER,
    )


def _among(orgs: Orgs) -> str:
    return "org IN :orgs" if orgs else "1 = 1"
