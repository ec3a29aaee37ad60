"""A session's calls, metadata and goal, worked out from the whole of it as its scorers see it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from ..db import Row, Transaction, chunks
from ..text import clip_bytes, shorten, storable
from ..trace.call_counts import CallCounts
from ..trace.calls import ToolCall, tool_calls_of
from ..trace.error_groups import UNANSWERED, group_of
from ..trace.events import Header
from ..trace.fields import amount
from ..trace.goal import goal_of
from ..trace.lifecycle import ending_of
from ..trace.model_calls import TOKEN_KINDS, model_calls_of
from ..wire import AgentEvent
from . import metadata

_COLUMNS = ", ".join(
    ("session, number, kind, name, outcome, error, duration_ms, cost_usd", *TOKEN_KINDS)
)
_GOAL_CHARS = 160
_NO_TOKENS = (None,) * len(TOKEN_KINDS)


def add(
    tx: Transaction, org: str, sessions: Iterable[tuple[int, Header, list[AgentEvent]]]
) -> None:
    calls, fields, goals = [], [], []
    for key, header, events in sessions:
        calls += [(key, n, *call) for n, call in enumerate(_calls(events, header.agent_id))]
        ending = ending_of(events, header.agent_id)
        fields += metadata.rows(org, key, ending.start)
        if goal := goal_of(events, header.agent_id, ending):
            goals.append((key, storable(shorten(goal.lstrip(), _GOAL_CHARS))))
    tx.insert("goals", "session, goal", goals)
    tx.insert("calls", _COLUMNS, calls)
    tx.insert("metadata", metadata.COLUMNS, fields)


def remove(tx: Transaction, keys: list[int]) -> None:
    for table in ("calls", "metadata", "goals"):
        tx.run(f"DELETE FROM {table} WHERE session IN :keys", keys=keys)


def count_calls(tx: Transaction, keys: Sequence[int]) -> CallCounts:
    """Count the calls of these sessions, each of which must be given once."""
    found = CallCounts(sessions=len(keys))
    sql = "SELECT kind, outcome, COUNT(*) FROM calls WHERE session IN :keys GROUP BY 1, 2"
    for chunk in chunks(keys):
        for kind, outcome, count in tx.all(sql, keys=list(chunk)):
            found.add(kind, outcome == "failed", count)
    return found


def _calls(events: list[AgentEvent], root: str) -> Iterator[Row]:
    for it in model_calls_of(events, root):
        outcome = _ending(it.error)
        cost, tokens = amount(it.response.payload, "cost_usd"), map(it.tokens.get, TOKEN_KINDS)
        yield "model", _column(it.model or ""), *outcome, it.duration_ms, cost, *tokens
    calls, strays = tool_calls_of(events, root)
    for call in calls + strays:
        cost = amount(call.result.payload, "cost_usd") if call.result is not None else None
        yield "tool", _column(call.name), *_outcome(call), call.duration_ms, cost, *_NO_TOKENS


def _outcome(call: ToolCall) -> tuple[str, str | None]:
    """How it ended, and the group of its error."""
    if call.result is None:
        return "unanswered", UNANSWERED
    return (call.interrupted, None) if call.interrupted else _ending(call.error)


def _ending(error: str | None) -> tuple[str, str | None]:
    return ("ok", None) if error is None else ("failed", group_of(error))


@lru_cache(maxsize=256)
def _column(name: str) -> str:
    return clip_bytes(name, 256)
