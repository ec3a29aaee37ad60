"""One reader for messages of every form. What it does not understand is named, never dropped."""

from .reader import (
    are_plain,
    is_item,
    is_message,
    is_whole,
    listed_calls,
    read_content,
    read_message,
    time_of,
)
from .turns import Answer, Call, Turn, joined
from .usage import usage_of

__all__ = [
    "Answer",
    "Call",
    "Turn",
    "are_plain",
    "is_item",
    "is_message",
    "is_whole",
    "joined",
    "listed_calls",
    "read_content",
    "read_message",
    "time_of",
    "usage_of",
]
