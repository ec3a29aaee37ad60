"""Conversations with a message to a line: a table's rows, and Claude Code's and Codex's logs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..trace.events import EVENT_TYPES, Bundle, Problem, Report
from ..trace.fields import Payload, first, string
from ..trace.messages import is_item, is_message, read_content
from .transcripts import content_id, message_lists, read_chat

_CONVERSATION_IDS = (
    *("session_id", "sessionId", "conversation_id", "conversationId"),
    *("thread_id", "threadId", "chat_id", "chatId"),
)
# Claude Code's bookkeeping. Its notes carry no session id, so each is known by another key.
_CLAUDE_NOTES = {"summary": "leafUuid", "file-history-snapshot": "snapshot"}
_CLAUDE_BOOKKEEPING = (
    *("system", "result", "progress", "attachment", "queue-operation", "stream_event"),
    *("rate_limit_event", "worktree-state", "content-replacement", "permission-mode", "mode"),
    *("custom-title", "ai-title", "last-prompt", "tag", "agent-name", "agent-setting", "pr-link"),
)
_CODEX_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
# Codex sends these in the user's name.
_CODEX_CONTEXT = ("<environment_context>", "<user_instructions>", "# AGENTS.md instructions")


def is_row(value: Any) -> bool:
    """Whether the value is one message, rather than a record that holds several."""
    return (is_message(value) and not message_lists(value)) or is_item(value)


@dataclass(slots=True)
class _Conversation:
    form: str
    record: Payload
    messages: list[Any] = field(default_factory=list)
    places: list[str] = field(default_factory=list)

    def add(self, message: Any, place: str) -> None:
        self.messages.append(message)
        self.places.append(place)


class Logs:
    """The conversations of one file, which are whole only at its end.

    Messages that name no session get an id from their content, which `rename` may replace.
    """

    def __init__(self, rename: Callable[[str], str] = str) -> None:
        self._rename = rename
        self._conversations: dict[str | None, _Conversation] = {}
        self._current: _Conversation | None = None
        self._claude_lines: set[tuple[str, str]] = set()
        self._codex_model: str | None = None
        self._codex_total: Any = None
        self._codex_reply: Payload = {}

    @property
    def has_conversations(self) -> bool:
        return bool(self._conversations)

    def take(self, line: Payload, place: str) -> bool:
        """Keep the line if it belongs to a log."""
        kind = string(line, "type") or ""
        if kind in EVENT_TYPES:
            return False
        if kind in _CODEX_TYPES and isinstance(line.get("payload"), dict):
            self._codex(kind, line, place)
        elif kind and "role" not in line and (session := _claude_session(line)):
            return self._claude(kind, session, line, place)
        elif is_row(line):
            self.add_row(line, place)
        elif self._is_in_codex() and line.keys() >= {"timestamp", "type", "payload"}:
            self._open(None, "").add({"type": kind}, place)  # The conversation is refused for it.
        else:
            return kind in _CLAUDE_NOTES and _CLAUDE_NOTES[kind] in line
        return True

    def add_row(self, row: Any, place: str) -> None:
        """A row with no id belongs with the one before it."""
        self._open(first(row, _CONVERSATION_IDS) if isinstance(row, dict) else None, "").add(
            row, place
        )

    def bundles(self, place: str, report: Report) -> Iterator[Bundle]:
        for it in self._conversations.values():
            try:
                if it.messages:
                    record = {**it.record, "messages": it.messages}
                    if "session_id" not in record:
                        record["session_id"] = self._rename(content_id(it.messages, it.record))
                    yield read_chat(record, place, it.form, it.places)
            except ValueError as error:
                report(Problem(place, str(error)))

    def _open(self, session_id: Any, form: str, **fields: Any) -> _Conversation:
        """The conversation with that id, or with no id the one that was last written to."""
        key = None if session_id in (None, "") else str(session_id)
        if key or not self._current:
            if key not in self._conversations:
                record = {"session_id": session_id, **fields} if key else fields
                self._conversations[key] = _Conversation(form, record)
            self._current = self._conversations[key]
        return self._current

    def _is_in_codex(self) -> bool:
        return self._current is not None and self._current.form == "Codex log"

    def _claude(self, kind: str, session: str, line: Payload, place: str) -> bool:
        message = line.get("message")
        if kind in _CLAUDE_BOOKKEEPING:
            return True
        if not is_message(message) and session not in self._conversations:
            return False  # Other programs' logs have a type and a session id too.
        if line.get("isSidechain"):  # A sub-agent has its own file, under its parent's id.
            session += f":{string(line, 'agentId') or 'sidechain'}"
        if uuid := string(line, "uuid"):
            if (session, uuid) in self._claude_lines:  # Resuming a session writes lines again.
                return True
            self._claude_lines.add((session, uuid))
        if isinstance(message, dict):
            message = {**message, "timestamp": line.get("timestamp")}
            if line.get("isMeta") or line.get("isCompactSummary"):
                message["role"] = "system"
            result, parts = line.get("toolUseResult"), message.get("content")
            if isinstance(result, dict) and result.get("interrupted") and isinstance(parts, list):
                for part in (it for it in parts if isinstance(it, dict)):
                    part["status"] = "interrupted"
        elif not any(isinstance(it, (dict, list)) for it in line.values()) and not (
            message or line.get("content") or line.get("text")
        ):
            return True  # A new kind of line that holds only a setting.
        about = {key: line[key] for key in ("cwd", "gitBranch", "version") if key in line}
        log = self._open(session, "Claude Code log", agent_id="claude-code", **about)
        log.add(message or {"type": kind}, place)
        return True

    def _codex(self, kind: str, line: Payload, place: str) -> None:
        payload = line["payload"]
        is_start = kind == "session_meta"
        about = {key: payload[key] for key in ("cwd", "cli_version") if is_start and key in payload}
        session = payload.get("id") if is_start else None
        log = self._open(session, "Codex log", agent_id="codex", **about)
        if kind == "turn_context":
            self._codex_model = string(payload, "model")
        elif kind == "response_item" and payload.get("type") != "ghost_snapshot":
            item = {"model": self._codex_model, **payload, "timestamp": line.get("timestamp")}
            turn = read_content(item.get("content") if "role" in item else [item], "user")
            if item.get("role") == "user" and turn.text.startswith(_CODEX_CONTEXT):
                item["role"] = "system"
            elif item.get("role") == "assistant" or turn.calls:
                self._codex_reply = item
            log.add(item, place)
        elif payload.get("type") == "token_count" and isinstance(info := payload.get("info"), dict):
            # The count follows its reply, and is repeated until the next one.
            if (total := info.get("total_token_usage")) is None or total != self._codex_total:
                self._codex_reply.setdefault("usage", info.get("last_token_usage"))
            self._codex_total = total


def _claude_session(line: Payload) -> str | None:
    """The log on disk spells the id one way, and `--output-format stream-json` another."""
    is_claude = "uuid" in line or is_message(line.get("message"))
    if is_claude or not (is_row(line) or message_lists(line)):
        return string(line, "sessionId") or (string(line, "session_id") if is_claude else None)
    return None
