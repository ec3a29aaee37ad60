"""Whether a transcript is a longer reading of one that came before under the same id."""

import json

from .events import Bundle, Event
from .messages import read_content
from .payloads import as_text


def unchanged_start(earlier: list[Event], transcript: Bundle) -> int | None:
    """How many of the `earlier` events stand, or None if the transcript adds nothing.

    A log can be read while its last reply is being written, so that reply may have grown.
    Raises ValueError if the two are different conversations.
    """
    old, new = (
        [it for it in side if it.type != "agent_end"] for side in (earlier, transcript.events)
    )
    last_reply = max((at for at, it in enumerate(old) if it.type == "model_response"), default=-1)
    same, has_grown = 0, len(new) > len(old)
    for at, (was, now) in enumerate(zip(old, new, strict=False)):
        if was.text == now.text:
            same += same == at
            continue
        before, after = _gist(was), _gist(now)
        if at == last_reply and after != before and after.startswith(before):
            has_grown = True
        elif not (before == after or (at == len(new) - 1 and before.startswith(after))):
            raise ValueError(
                f"the id {transcript.session_id!r} already belongs to a different session; "
                "give each transcript its own id, or none"
            )
    if not has_grown:
        return None
    # An earlier reading's end can stand in the middle of what was stored.
    return min([same, *(at for at, it in enumerate(earlier) if it.type == "agent_end")])


def _gist(event: Event) -> str:
    """What was said or called, without the details that readers differ in."""
    payload = json.loads(event.text)
    said = read_content(payload.get("messages") or payload.get("content"), "user").text
    called = as_text([payload.get("tool_name"), payload.get("input")]) * (event.type == "tool_use")
    return f"{event.type} {called}{said}"
