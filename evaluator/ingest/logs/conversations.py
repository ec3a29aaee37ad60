"""The conversations of one file, as its lines add to them."""

from dataclasses import dataclass, field
from typing import Any

from ...trace.fields import Payload
from ...trace.messages import is_item, is_message
from ..transcripts import message_lists


def is_row(value: Any) -> bool:
    """Whether the value is one message, rather than a record that holds several."""
    return (is_message(value) and not message_lists(value)) or is_item(value)


@dataclass(slots=True)
class Conversation:
    form: str
    record: Payload
    messages: list[Any] = field(default_factory=list)
    places: list[str] = field(default_factory=list)

    def add(self, message: Any, place: str) -> None:
        self.messages.append(message)
        self.places.append(place)


class Conversations:
    def __init__(self) -> None:
        self.by_id: dict[str | None, Conversation] = {}
        self._current: Conversation | None = None

    def open(self, session_id: Any, form: str, **fields: Any) -> Conversation:
        """The conversation with that id, or with no id the one that was last written to."""
        key = None if session_id in (None, "") else str(session_id)
        if key or not self._current:
            if key not in self.by_id:
                record = {"session_id": session_id, **fields} if key else fields
                self.by_id[key] = Conversation(form, record)
            self._current = self.by_id[key]
        return self._current

    def is_in(self, form: str) -> bool:
        """Whether the conversation that was last written to has this form."""
        return self._current is not None and self._current.form == form
