"""What a message says, whichever provider spelled it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Call:
    """`input` is None if the arguments were not recorded."""

    id: str | None
    name: str | None
    input: Any


@dataclass(slots=True)
class Answer:
    """A tool's result. `flag` is whether its source calls it a failure, or None if it is silent.

    A call that was paused or cancelled is `interrupted`.
    """

    id: str | None
    name: str | None
    output: Any
    flag: bool | None
    interrupted: bool = False


@dataclass(slots=True)
class Turn:
    """`role` is "system", "user", "assistant" or "tool", and `at` is in microseconds.

    A turn of any role may hold answers. `unread` names each part that was not understood.
    """

    role: str
    text: str = ""
    thinking: str = ""
    media: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    model: str | None = None
    usage: dict[str, int] = field(default_factory=dict)
    id: str | None = None
    at: int | None = None


def joined(role: str, turns: list[Turn]) -> Turn:
    """The pieces of one message as a whole. Each may repeat the usage, so the last one counts."""
    whole = Turn(
        role,
        "\n".join([turn.text for turn in turns if turn.text]),
        "\n".join([turn.thinking for turn in turns if turn.thinking]),
    )
    for turn in turns:
        whole.media += turn.media
        whole.calls += turn.calls
        whole.answers += turn.answers
        whole.unread += turn.unread
        whole.model = whole.model or turn.model
        whole.usage = turn.usage or whole.usage
        whole.id = whole.id or turn.id
        whole.at = whole.at or turn.at
    return whole
