"""Conversations with a message to a line: a table's rows, and Claude Code's and Codex's logs."""

from collections.abc import Callable, Iterator
from typing import Any

from ...trace.events import EVENT_TYPES, Bundle, Problem, Report
from ...trace.fields import Payload, first, string
from ..transcripts import content_id, read_chat
from .claude_code import ClaudeCode
from .codex import Codex
from .conversations import Conversations, is_row

__all__ = ["Logs", "is_row"]

_CONVERSATION_IDS = (
    *("session_id", "sessionId", "conversation_id", "conversationId"),
    *("thread_id", "threadId", "chat_id", "chatId"),
)


class Logs:
    """The conversations of one file, which are whole only at its end.

    Messages that name no session get an id from their content, which `rename` may replace.
    """

    def __init__(self, rename: Callable[[str], str] = str) -> None:
        self._rename = rename
        self._conversations = Conversations()
        self._claude_code = ClaudeCode(self._conversations)
        self._codex = Codex(self._conversations)

    @property
    def has_conversations(self) -> bool:
        return bool(self._conversations.by_id)

    def take(self, line: Payload, place: str) -> bool:
        """Keep the line if it belongs to a log."""
        kind = string(line, "type") or ""
        if kind in EVENT_TYPES:
            return False
        if self._codex.take(kind, line, place) or self._claude_code.take(kind, line, place):
            return True
        if is_one_message := is_row(line):
            self.add_row(line, place)
        return is_one_message

    def add_row(self, row: Any, place: str) -> None:
        """A row with no id belongs with the one before it."""
        session_id = first(row, _CONVERSATION_IDS) if isinstance(row, dict) else None
        self._conversations.open(session_id, "").add(row, place)

    def bundles(self, place: str, report: Report) -> Iterator[Bundle]:
        for it in self._conversations.by_id.values():
            try:
                if it.messages:
                    record = {**it.record, "messages": it.messages}
                    if "session_id" not in record:
                        record["session_id"] = self._rename(content_id(it.messages, it.record))
                    yield read_chat(record, place, it.form, it.places)
            except ValueError as error:
                report(Problem(place, str(error)))
