"""`silence`: a steady agent has been quiet for longer than usual.

The notes have when each agent was `last` heard from and, once it is quiet, when it is `overdue`.
So its past is read once for each pause.
"""

import json
from collections.abc import Iterator

from ...analysis.silence import HISTORY, SHORTEST, SLOT, overdue_at
from ...store import alert_checks
from ...store.results import Json
from .rule import NEW_NORMAL_AFTER, Facts, Finding, Report, Subject


def findings(facts: Facts, notes: Json) -> Iterator[Finding]:
    for (agent_id, environment), last in facts.agents.items():
        name = Subject("silence", agent_id, environment).note_name
        if name in notes or last >= facts.day_ago:
            notes[name] = {"last": max(last, notes[name]["last"] if name in notes else last)}
    for name, note in list(notes.items()):
        agent_id, environment, _ = json.loads(name)
        subject = Subject("silence", agent_id, environment)
        if alert := facts.open_alerts.get(subject):
            if note["last"] > alert.began_at:
                yield Finding(subject, None)
            elif alert.opened_at < facts.tx.now - NEW_NORMAL_AFTER:
                del notes[name]
                yield Finding(subject, None)
        elif _is_overdue(facts, agent_id, environment, note):
            # The data cannot tell an outage from a holiday, so the text names no cause.
            quiet = subject.headline("has been quiet for longer than usual")
            text = f"{quiet} It was last heard from {facts.when(note['last'])}."
            yield Finding(subject, Report(note["last"], text))
        elif note.get("overdue") is None and note["last"] < facts.day_ago:
            del notes[name]


def _is_overdue(facts: Facts, agent_id: str, environment: str, note: Json) -> bool:
    tx, agent = facts.tx, (facts.org, agent_id, environment)
    if tx.now < note["last"] + SHORTEST:
        return False
    if "overdue" not in note:
        counts = alert_checks.starts(tx, *agent, note["last"] - HISTORY, SLOT)
        note["overdue"] = overdue_at(counts, note["last"])
    if note["overdue"] is None or tx.now < note["overdue"]:
        return False
    # A session may be under way, or be waiting for its result.
    if (heard := alert_checks.last_heard(tx, *agent, note["last"])) == note["last"]:
        return True
    note["last"] = heard
    del note["overdue"]
    return _is_overdue(facts, agent_id, environment, note)
