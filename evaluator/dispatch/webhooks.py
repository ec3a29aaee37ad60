"""POST to EVALUATOR_ALERT_URL when an alert opens or resolves."""

import logging
import random
import re
import time
from collections.abc import Sequence
from html import escape
from typing import NamedTuple
from urllib.parse import urlsplit

from ..db import Database
from ..jsontext import dumps
from ..store import alerts, webhooks
from ..store.alerts import Alert
from ..store.results import Json
from ..store.webhooks import GIVE_UP_AFTER, Orgs, Webhook
from ..text import plural, printable, shorten
from ..times import SECOND, format_span
from ..web.client import HttpClient
from ..web.errors import TransportError, backoff, is_transient, retry_after
from .alert_text import alert_lines
from .periodic import Task

log = logging.getLogger(__name__)

_TIMEOUT_SECS = 10
_FIRST_WAIT_SECS, _LONGEST_WAIT_SECS = 2, 600
_FLUSH_PAUSES_SECS = (0, 1, 2)
_SIGN_OF_LIFE_SECS = 600
_MAX_LINES, _MAX_LINE_CHARS = 12, 500
_LABELS = {"opened": "Alert", "resolved": "Resolved", "test": "Test"}
# A zero-width space at these places disarms a mention, a Markdown link or image, or an address.
_JOINTS = re.compile(r"(?<=[@~])|(?<=\])(?=[(\[:])|(?<=:)(?=//)|(?<=www)(?=\.)", re.IGNORECASE)


class Refusal(NamedTuple):
    """`is_outage` is set if any other message would fare no better."""

    cause: str
    is_outage: bool
    wait_secs: float = 0


class Receiver:
    """Any part of the URL may be the secret, so a refusal quotes neither it nor the reply."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._host = re.compile(rf"{re.escape(parts.netloc)}|'{re.escape(parts.hostname or '')}'")
        # A client trims the last slash off its base URL, and some receivers need that slash.
        self._target = (parts.path or "/") + "?" * ("?" in url) + parts.query
        self._client = HttpClient(f"{parts.scheme}://{parts.netloc}", timeout=_TIMEOUT_SECS)

    def post(self, body: Json) -> Refusal | None:
        try:
            reply = self._client.request("POST", self._target, dumps(body).encode())
        except TransportError as error:
            return Refusal(self._host.sub("its host", str(error)), True)
        if 200 <= reply.status < 300:
            return None
        return Refusal(f"it answered {reply.status}", is_transient(reply), retry_after(reply))


def message(org: str, alert: Alert, event: str) -> Json:
    """`event` is "opened", "resolved" or "test"."""
    headline, *details = alert_lines(alert)
    if event == "resolved":
        details = []
    else:
        alert = alert._replace(resolved_at=None)  # It may have resolved during an outage.
    lines = [f"{_LABELS[event]} ({org}): {headline}", *(f"• {it}" for it in details)]
    text = "\n".join(map(_inert, lines[:_MAX_LINES]))
    return alert.to_json() | {"org": org, "event": event, "text": text, "mrkdwn": False}


def _inert(line: str) -> str:
    """Slack and Mattermost obey what is in <...>, and Mattermost obeys Markdown and @names too."""
    parted = _JOINTS.sub("\N{ZERO WIDTH SPACE}", printable(shorten(line, _MAX_LINE_CHARS)))
    return escape(parted, quote=False)


def sending(db: Database, url: str | None, only: Sequence[str] | None) -> Task:
    """With no URL, the task empties the queue, so that a URL set later gets no old news."""
    orgs = list(only) if only else None
    if url:
        sender = _Sender(db, Receiver(url), orgs)
        return Task("webhooks", 1, sender.send_due, last_run=sender.flush)

    def discard() -> None:
        if _count_waiting(db, orgs):
            with db.write() as tx:
                webhooks.expire(tx, orgs)
                webhooks.drop_unwanted(tx, orgs)

    return Task("webhooks", 1, discard)


class _Sender:
    def __init__(self, db: Database, receiver: Receiver, orgs: Orgs) -> None:
        self._db, self._receiver, self._orgs = db, receiver, orgs
        self._noted_at = self._resume_at = float("-inf")

    def send_due(self) -> None:
        if time.monotonic() > self._noted_at + _SIGN_OF_LIFE_SECS:
            with self._db.write() as tx:
                webhooks.note_sender(tx, self._orgs)
            self._noted_at = time.monotonic()
        while time.monotonic() >= self._resume_at and (claimed := self._claim()):
            self._send(*claimed)

    def flush(self) -> None:
        """A receiver that is down delays the exit a little, and does not fail it."""
        for pause in _FLUSH_PAUSES_SECS:
            time.sleep(pause)
            with self._db.write() as tx:
                webhooks.hasten(tx, self._orgs)
            self._resume_at = float("-inf")
            self.send_due()
            if not (left := _count_waiting(self._db, self._orgs)):
                return
        log.warning("%s not sent yet, and kept for the next run", plural(left, "webhook"))

    def _claim(self) -> tuple[Webhook, Json] | None:
        if not _count_waiting(self._db, self._orgs):  # An idle queue takes no write lock.
            return None
        with self._db.write() as tx:
            if expired := webhooks.expire(tx, self._orgs):
                count, span = plural(expired, "webhook"), format_span(GIVE_UP_AFTER)
                log.error("gave up on %s after %s", count, span)
            it = webhooks.claim(tx, self._orgs)
            return it and (it, message(it.org, alerts.get_alert(tx, it.alert), it.event))

    def _send(self, webhook: Webhook, body: Json) -> None:
        refusal = self._receiver.post(body)
        if refusal is None:
            with self._db.write() as tx:
                webhooks.finish(tx, webhook)
            return
        tries = webhook.lease.fence
        wait = backoff(tries, _FIRST_WAIT_SECS, _LONGEST_WAIT_SECS, random.random())
        wait = min(max(wait, refusal.wait_secs), _LONGEST_WAIT_SECS)
        if refusal.is_outage:  # The others wait too, but not so long that they never get a turn.
            self._resume_at = time.monotonic() + min(wait, max(refusal.wait_secs, _FIRST_WAIT_SECS))
        log.warning("EVALUATOR_ALERT_URL did not take alert %s: %s", webhook.alert, refusal.cause)
        with self._db.write() as tx:
            webhooks.put_off(tx, webhook, round(wait * SECOND))


def _count_waiting(db: Database, orgs: Orgs) -> int:
    with db.read() as tx:
        return webhooks.count_waiting(tx, orgs)
