"""Whether a transcript is a longer reading of one that came before under the same id."""

import json

from .events import Bundle, Event
from .fields import amount, as_text
from .messages import read_content
from .redaction import PLACEHOLDER


def unchanged_start(earlier: list[Event], transcript: Bundle) -> int | None:
    """How many of the `earlier` events stand, or None if the transcript adds nothing.

    A log can be read while it is being written. So its last reply may have gained words or tokens,
    and a request at its end may have gained messages.
    Raises ValueError if the two are different conversations.
    """
    old, new = (
        [it for it in side if it.type != "agent_end"] for side in (earlier, transcript.events)
    )
    last_reply = max((at for at, it in enumerate(old) if it.type == "model_response"), default=-1)
    last_request = len(old) - 1 if old and old[-1].type == "model_request" else -1
    same, has_grown = 0, len(new) > len(old)
    for at, (was, now) in enumerate(zip(old, new, strict=False)):
        if was.text == now.text:
            same += same == at
            continue
        before, after = _gist(was), _gist(now)
        if before == after or _differ_in_redaction(before, after):
            has_grown |= at == last_reply and _output_tokens(now) > _output_tokens(was)
            # What is stored stands, although the rules of redaction have changed.
            same += same == at and PLACEHOLDER.findall(was.text) != PLACEHOLDER.findall(now.text)
        elif (at == last_reply and _begins_with(after, before)) or (
            at == last_request and _begins_with(after, before + "\n")
        ):
            has_grown = True
        elif not (at == len(new) - 1 and _begins_with(before, after)):
            raise ValueError(
                f"the id {transcript.session_id!r} already belongs to a different session; "
                "give each transcript its own id, or none"
            )
    if not has_grown:
        return None
    # An earlier reading's end can stand in the middle of what was stored.
    return min([same, *(at for at, it in enumerate(earlier) if it.type == "agent_end")])


def _differ_in_redaction(one: str, other: str) -> bool:
    """Whether they can be one text, redacted under different rules."""
    few, many = sorted([_around_placeholders(one), _around_placeholders(other)], key=len)
    if len(many) == 1 or few == many or one.startswith(other) or other.startswith(one):
        return False
    if len(few) > 1:  # Each hides its own parts, so only their ends can be compared.
        return (
            PLACEHOLDER.findall(one) != PLACEHOLDER.findall(other)
            and _agree(few[0], many[0])
            and _agree(few[-1][::-1], many[-1][::-1])
        )
    whole, at = few[0], 0
    for piece in many[:-1]:
        if (at := whole.find(piece, at)) < 0:
            return False
        at += len(piece)
    return whole.startswith(many[0]) and whole[at:].endswith(many[-1])


def _begins_with(whole: str, start: str) -> bool:
    ours, theirs = _around_placeholders(whole), _around_placeholders(start)
    if PLACEHOLDER.findall(whole) == PLACEHOLDER.findall(start) or ours == theirs:
        return whole.startswith(start)
    return _agree(ours[0], theirs[0]) and theirs[-1].rpartition(" ")[2][-8:] in whole


def _around_placeholders(text: str) -> list[str]:
    """The text between placeholders, less the quotes that a number gains when it is redacted."""
    return [piece.strip('\\"') for piece in PLACEHOLDER.split(text)[::2]]


def _agree(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)


def _output_tokens(event: Event) -> float:
    return amount(json.loads(event.text), "output_tokens") or 0


def _gist(event: Event) -> str:
    """What was said or called, without the details that readers differ in."""
    payload = json.loads(event.text)
    said = read_content(payload.get("messages") or payload.get("content"), "user").text
    called = as_text([payload.get("tool_name"), payload.get("input")]) * (event.type == "tool_use")
    return f"{event.type} {called}{said}"
