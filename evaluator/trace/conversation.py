"""What was said in a session, once each, although agents resend their history to the model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..wire import AgentEvent
from .lifecycle import agent_of
from .messages import Turn, are_plain, read_content, read_message
from .payloads import Payload, as_text

Said = tuple[AgentEvent, str, Turn]  # A turn, with the event that first held it and its agent.
_STRUCTURES = (list, dict)


@dataclass(frozen=True, slots=True)
class Message:
    """`role` is "system", "user" or "assistant"."""

    role: str
    text: str
    agent_id: str
    event: AgentEvent


def each_message(events: Iterable[AgentEvent], root: str) -> Iterator[Message]:
    for event, agent, turn in each_turn(events, root):
        if turn.text and turn.role != "tool":
            yield Message(turn.role, turn.text, agent, event)


def unread_in(events: Sequence[AgentEvent], root: str) -> list[str]:
    """Each part that could be a call, a result or text, but was not understood."""
    unread = []
    for event in events:
        if "unread" in event.payload and isinstance(parts := event.payload["unread"], list):
            unread += [f"{as_text(part)} (#{event.id})" for part in parts]
    for event, _, turn in each_turn(with_parts(events), root):
        for part in turn.unread:
            unread.append(f"{part} (#{event.id})")
    return unread


def with_parts(events: Iterable[AgentEvent]) -> list[AgentEvent]:
    """The model events that hold more than plain text, which can hide no call or unknown part."""
    found = []
    for event in events:
        kind, payload = event.event_type, event.payload
        if kind == "model_response":
            if isinstance(payload.get("content"), _STRUCTURES) or payload.get("tool_calls"):
                found.append(event)
        elif kind == "model_request" and (
            isinstance(payload.get("system"), _STRUCTURES) or not are_plain(_sent(payload))
        ):
            found.append(event)
    return found


def each_turn(events: Iterable[AgentEvent], root: str) -> Iterator[Said]:
    speakers: dict[str, _Speaker] = {}
    for event in events:
        if read := _READERS.get(event.event_type):
            agent = agent_of(event, root)
            speaker = speakers.get(agent) or speakers.setdefault(agent, _Speaker())
            for turn in read(speaker, event.payload):
                yield event, agent, turn


class _Speaker:
    """What one agent's earlier events have said already."""

    __slots__ = ("_has_asked", "_instructions", "_made_calls", "_person_said", "_unanswered")

    def __init__(self) -> None:
        self._has_asked = self._made_calls = False
        self._instructions: set[str] = set()
        self._unanswered: list[Any] = []
        self._person_said: str | None = None

    def request(self, payload: Payload) -> Iterator[Turn]:
        sent = _sent(payload)
        turns = self._news(sent)
        if (system := payload.get("system")) and not _names_provider(payload):
            turns.insert(0, read_content(system, "system"))
        for turn in turns:
            if turn.role == "system" and not turn.unread:
                if turn.text in self._instructions:
                    continue
                self._instructions.add(turn.text)
            if not (turn.role == "user" and turn.text == self._person_said):
                yield turn
        self._has_asked, self._unanswered, self._person_said = True, sent, None

    def response(self, payload: Payload) -> Iterator[Turn]:
        turn = read_content(payload.get("content"), "assistant")
        if listed := payload.get("tool_calls"):
            for beside in read_message({"role": "assistant", "tool_calls": listed}):
                turn.calls = turn.calls or beside.calls
                turn.unread += beside.unread
        if not payload.get("error"):
            self._unanswered, self._made_calls = [], bool(turn.calls)
        yield turn

    def question(self, payload: Payload) -> Iterator[Turn]:
        yield read_content(as_text(payload.get("prompt")), "assistant")

    def reply(self, payload: Payload) -> Iterator[Turn]:
        self._person_said = as_text(payload.get("response"))
        yield read_content(self._person_said, "user")

    def _news(self, sent: list[Any]) -> list[Turn]:
        """The turns since the model last spoke, or all of them in an agent's first request."""
        known = len(self._unanswered)
        if not self._has_asked or (known and sent[:known] == self._unanswered):
            return [turn for message in sent[known:] for turn in read_message(message, "user")]
        news: list[Turn] = []
        reached_reply = False
        for turn in (
            it for message in reversed(sent) for it in read_message(message, "user")[::-1]
        ):
            if turn.role == "assistant":
                reached_reply = True
                # Some emitters log a response's calls only in the history of the next request.
                if (turn.calls and not self._made_calls) or turn.answers or turn.unread:
                    news.append(
                        replace(turn, text="", calls=[] if self._made_calls else turn.calls)
                    )
            elif reached_reply:
                break
            else:
                news.append(turn)
        return news[::-1]


def _sent(request: Payload) -> list[Any]:
    messages = request.get("messages") or []
    return messages if isinstance(messages, list) else [messages]


def _names_provider(request: Payload) -> bool:
    """The adapter for pydantic-ai puts the provider's name where others put the prompt."""
    system = request["system"]
    return request.get("framework") == "pydantic_ai" and type(system) is str and " " not in system


_READERS = {
    "model_request": _Speaker.request,
    "model_response": _Speaker.response,
    "human_wait": _Speaker.question,
    "human_input": _Speaker.reply,
}
