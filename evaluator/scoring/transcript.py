"""A session as text for a judge, within a budget that keeps the goal and the ending."""

import re
from collections.abc import Iterator
from operator import itemgetter

from ..trace.conversation import each_message
from ..trace.event_summary import summary_of
from ..trace.fields import as_text
from ..wire import AgentEvent
from .session import Session

# With our delimiter or a model's special tokens, a transcript could end the user's turn.
_DELIMITER = re.compile(r"<(?=\s*/?\s*(?:transcript|think|start_of_turn|end_of_turn)|\|)", re.I)
_GAP_ROOM = 40


def has_content(session: Session) -> bool:
    """Whether anything that was said or done is recorded. A goal and an outcome show neither."""
    recorded = any(call.input is not None or call.output is not None for call in session.tool_calls)
    return recorded or bool(session.messages or session.final_answer)


def transcript_entries(session: Session) -> list[str]:
    """One entry for each step. The first is the goal, and the last is how it ended."""
    steps = [(session.position(event), text) for event, text in _steps(session)]
    steps.sort(key=itemgetter(0))
    ending = f"outcome {session.outcome or 'not recorded'}" if session.ended else "it never ended"
    summary = as_text(session.end_event and session.end_event.payload.get("summary"))
    entries = [
        f"goal: {session.goal or 'not recorded'}",
        *(text for _, text in steps),
        f"end: {ending}. {summary}".strip(),
    ]
    # Only entries start in the first column, so no text can pose as another speaker.
    return [_DELIMITER.sub("&lt;", entry).replace("\n", "\n  ") for entry in entries]


def _steps(session: Session) -> Iterator[tuple[AgentEvent, str]]:
    # Keeping a long session's messages, as `session.messages` does, busies the garbage collector.
    for message in each_message(session.events, session.agent_id):
        where = "" if message.agent_id == session.agent_id else f" (in {message.agent_id})"
        yield message.event, f"{message.role}{where}: {message.text}"
    for call in session.evident_calls:
        arguments = "(arguments not recorded)" if call.input is None else as_text(call.input)
        yield call.use, f"tool call: {call.name} {arguments}"
        if call.result:
            answer = f"failed: {call.error}" if call.error else f"returned: {as_text(call.output)}"
            answer = f"was {call.interrupted}" if call.interrupted else answer
            yield call.result, f"tool {call.name} {answer}"
    for event in session.events:
        if event.event_type in ("error", "human_interrupt"):
            yield event, f"{event.event_type}: {summary_of(event.event_type, event.payload)}"


def fit(entries: list[str], budget: int) -> str:
    """At most `budget` characters: long entries lose their middle, and then the session does."""
    whole = "\n".join(entries)
    if len(whole) <= budget:
        return whole
    entries = [_without_middle(entry, budget // 6) for entry in entries]
    room = budget - _GAP_ROOM
    head = _how_many_fit(entries, room // 3)
    room -= sum(len(entry) + 1 for entry in entries[:head])
    tail = len(entries) - _how_many_fit(entries[head:][::-1], room)
    gap = [f"[{tail - head} steps left out]"] if tail > head else []
    return "\n".join(entries[:head] + gap + entries[tail:])


def _without_middle(text: str, limit: int) -> str:
    half = (limit - len(" [cut] ")) // 2
    return text if len(text) <= limit else f"{text[:half]} [cut] {text[-half:]}"


def _how_many_fit(entries: list[str], room: int) -> int:
    for count, entry in enumerate(entries):
        room -= len(entry) + 1
        if room < 0:
            return count
    return len(entries)
