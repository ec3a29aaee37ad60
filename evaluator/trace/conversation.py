"""What was said in a session, once each, although agents resend their history to the model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..wire import AgentEvent
from .lifecycle import agent_of
from .payloads import as_text, string, text_of


@dataclass(frozen=True, slots=True)
class Message:
    """`role` is "system", "user" or "assistant"."""

    role: str
    text: str
    agent_id: str
    event: AgentEvent


def messages_of(
    events: Iterable[AgentEvent], root: str, *, continued: bool = False
) -> Iterator[Message]:
    """With `continued`, earlier events were dealt with elsewhere, so their history is left out."""
    instructions: set[tuple[str, str]] = set()
    unanswered: dict[str, Any] = {}  # By agent: its last request's messages, until a response.
    answered_person: dict[str, str] = {}
    for event in events:
        payload, agent = event.payload, agent_of(event, root)
        said: list[tuple[str, str]] = []
        if event.event_type == "model_request":
            sent = payload.get("messages")
            if agent not in unanswered or sent != unanswered[agent]:
                said = [("system", text_of(payload.get("system")))]
                said += _news(sent, first=agent not in unanswered and not continued)
            unanswered[agent] = sent
            echo = ("user", answered_person.pop(agent, ""))
            said = [words for words in said if words != echo]
        elif event.event_type == "model_response":
            unanswered[agent] = None
            said = [("assistant", text_of(payload.get("content")))]
        elif event.event_type == "human_wait":
            said = [("assistant", as_text(payload.get("prompt")))]
        elif event.event_type == "human_input":
            answered_person[agent] = as_text(payload.get("response"))
            said = [("user", answered_person[agent])]
        for role, text in said:
            if text and not (role == "system" and (agent, text) in instructions):
                if role == "system":
                    instructions.add((agent, text))
                yield Message(role, text, agent, event)


def _news(sent: Any, *, first: bool) -> list[tuple[str, str]]:
    """The messages after the model last spoke; all of them, in an agent's first request."""
    news = []
    for message in reversed(sent if isinstance(sent, list) else []):
        role = string(message, "role") if isinstance(message, dict) else None
        if role == "assistant" and not first:
            break
        if role in ("system", "developer", "user", "assistant"):
            news.append(
                ("system" if role == "developer" else role, text_of(message.get("content")))
            )
    return news[::-1]
