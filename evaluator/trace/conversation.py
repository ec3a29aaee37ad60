"""What was said in a session, once each, although agents resend their history to the model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..wire import AgentEvent
from .fields import Payload, as_text
from .lifecycle import agent_of
from .messages import Turn, are_plain, listed_calls, read_content, read_message

Said = tuple[AgentEvent, str, Turn]  # A turn, with the event that first held it and its agent.
_STRUCTURES = (list, dict)
_SILENCE = Turn("assistant")


@dataclass(frozen=True, slots=True)
class Message:
    """`role` is "system", "user" or "assistant"."""

    role: str
    text: str
    agent_id: str
    event: AgentEvent


def has_parts(response: Payload) -> bool:
    return isinstance(response.get("content"), _STRUCTURES) or bool(response.get("tool_calls"))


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
            if has_parts(payload):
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

    __slots__ = ("_instructions", "_is_answered", "_last_reply", "_last_sent", "_person_said")

    def __init__(self) -> None:
        self._instructions: set[str] = set()
        self._last_sent: list[Any] | None = None
        self._is_answered = False
        self._last_reply = _SILENCE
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
        self._last_sent, self._is_answered, self._person_said = sent, False, None

    def response(self, payload: Payload) -> Iterator[Turn]:
        turn = read_content(payload.get("content"), "assistant")
        if listed := payload.get("tool_calls"):
            beside = listed_calls({"tool_calls": listed})
            turn.calls = turn.calls or beside.calls
            turn.unread += beside.unread
        if not payload.get("error"):
            self._is_answered, self._last_reply = True, turn
        yield turn

    def question(self, payload: Payload) -> Iterator[Turn]:
        yield read_content(as_text(payload.get("prompt")), "assistant")

    def reply(self, payload: Payload) -> Iterator[Turn]:
        self._person_said = as_text(payload.get("response"))
        yield read_content(self._person_said, "user")

    def _news(self, sent: list[Any]) -> list[Turn]:
        """All the turns of an agent's first request, and after that only the ones that it adds."""
        known = self._last_sent
        if known is None or (known and not self._is_answered and sent[: len(known)] == known):
            added = sent[len(known or ()) :]
            return [turn for message in added for turn in read_message(message, "user")]
        # Some emitters log a response's calls only in the history of the next request.
        calls_are_news = not self._last_reply.calls and sent != known
        news: list[Turn] = []
        reached_reply = False
        for turn in (
            it for message in reversed(sent) for it in read_message(message, "user")[::-1]
        ):
            if turn.role == "assistant":
                reached_reply = reached_reply or bool(news) or not self._is_prefill(turn)
                calls = turn.calls if calls_are_news else []
                if calls or turn.answers or turn.unread:
                    news.append(replace(turn, text="", calls=calls))
            elif reached_reply:
                break
            else:
                news.append(turn)
        return news[::-1]

    def _is_prefill(self, last: Turn) -> bool:
        """A request may end with the first words of the reply that it asks for."""
        return not last.calls and self._last_reply.text not in last.text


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
