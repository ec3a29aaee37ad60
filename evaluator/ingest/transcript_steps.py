"""The messages of a transcript as the types and fields of events."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..trace.failure import failure_of
from ..trace.fields import Payload, as_text
from ..trace.messages import Answer, Turn, is_item, joined, read_content, read_message


class Said(NamedTuple):
    """A turn, and the message that it came from."""

    turn: Turn
    message: Payload


class Step(NamedTuple):
    at: int
    type: str
    fields: Payload


def read_turns(messages: Iterable[tuple[str, Any]]) -> Iterator[Said]:
    """The turns of (place, message). Raises ValueError at the first part that is not understood."""
    instructions = None
    for place, message in messages:
        turns = read_message(message)
        for turn in turns:
            if turn.unread:
                raise ValueError(f"{place}: {turn.unread[0]} is not understood")
        message = message if isinstance(message, dict) else {}
        if turns and turns[0].role == "system" and "instructions" in message:
            # pydantic-ai repeats them in each request.
            repeated, instructions = turns[0].text == instructions, turns[0].text
            turns = turns[repeated:]
        if is_item(message) and message.get("approval_request_id") and turns:
            turns[0].calls = []  # The request for approval was the call.
        yield from (Said(turn, message) for turn in turns)


def whole_replies(said: list[Said]) -> list[Said]:
    """Logs split one reply over several lines, and the Responses API over several items."""
    groups: list[list[Said]] = []
    reply: list[Said] = []
    for one in said:
        turn = one.turn
        if turn.role != "assistant":
            groups.append([one])
            if turn.text or not turn.answers:
                reply = []
        elif reply and _continues(reply[-1], one, adjacent=reply is groups[-1]):
            if reply is not groups[-1]:  # Its calls stay after the results that came before them.
                groups.append([Said(Turn("tool", calls=turn.calls, at=turn.at), {})])
                turn.calls = []
            reply.append(one)
        else:
            groups.append(reply := [one])
    return [
        Said(joined("assistant", [it.turn for it in group]), {}) if len(group) > 1 else group[0]
        for group in groups
    ]


def _continues(earlier: Said, later: Said, *, adjacent: bool) -> bool:
    before, after = earlier.turn.usage, later.turn.usage
    if later.turn.id and later.turn.id == earlier.turn.id:
        # A tool may finish while the reply is still being written. A new reply has more input.
        return adjacent or before.get("input_tokens", -1) == after.get("input_tokens")
    return adjacent and not before and (is_item(earlier.message) or is_item(later.message))


def steps_of(said: list[Said], model: str | None, system: Any) -> Iterator[Step]:
    """Each message appears once: a request carries only what is new to the model."""
    unsent: list[Payload] = []
    sent_at = 0
    names: dict[str | None, str | None] = {}

    def request() -> Iterator[Step]:
        nonlocal system, unsent
        if unsent:
            fields = {"model": model, "system": system, "messages": unsent}
            system, unsent = None, []
            yield Step(sent_at, "model_request", fields)

    for turn, message in said:
        at = turn.at or 0
        if turn.role == "assistant" or turn.calls or turn.answers:
            yield from request()
        if turn.role == "assistant":
            names = {}
            yield Step(at, "model_response", _response(turn, model))
        for call in turn.calls:
            # Results often name no tool. Where this reply's calls of an id agree, they do.
            names[call.id] = call.name if names.get(call.id, call.name) == call.name else None
            fields = {"tool_name": call.name, "tool_call_id": call.id, "input": call.input}
            yield Step(at, "tool_use", fields)
        for answer in turn.answers:
            if answer.id == message.get("id") and answer.id not in names:
                answer.id = None  # It is the id of the message, not of a call.
            fields = {"tool_name": answer.name or names.get(answer.id), "tool_call_id": answer.id}
            yield Step(at, "tool_result", fields | _result(answer))
        if turn.role != "assistant" and (content := _sent(turn, message)):
            unsent.append(
                {"role": "user" if turn.role == "tool" else turn.role, "content": content}
            )
            sent_at = at
    yield from request()


def _sent(turn: Turn, message: Any) -> Any:
    """A message's own content where it has one, so that its images and files are kept."""
    content = message.get("content") if "role" in message and "parts" not in message else None
    if not content or turn.role == "tool" or turn.calls:
        return _content(turn)
    if turn.answers:
        parts = content if isinstance(content, list) else []
        return [part for part in parts if not read_content(part, turn.role).answers]
    return content


def _content(turn: Turn) -> Any:
    if not turn.media:
        return turn.text or None
    text = [{"type": "text", "text": turn.text}] if turn.text else []
    return [*text, *({"type": kind} for kind in turn.media)]


def _response(turn: Turn, model: str | None) -> Payload:
    return {
        "role": "assistant",
        "model": turn.model or model,
        "content": _content(turn),
        "thinking": turn.thinking or None,
        **{name: count for name, count in turn.usage.items() if count or "cache" not in name},
    }


def _result(answer: Answer) -> Payload:
    if answer.interrupted:
        return {"output": answer.output, "outcome": "cancelled"}
    if error := failure_of(answer.output, answer.flag):
        return {
            "error": error,
            "output": None if error == as_text(answer.output) else answer.output,
        }
    return {"output": answer.output, "is_error": answer.flag}
