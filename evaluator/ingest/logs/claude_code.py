"""Claude Code's logs: those on disk, and what `--output-format stream-json` prints.

Each line of the conversation has a `uuid`, by which the next line refers to it. Each release adds
kinds of line that have none, and these are bookkeeping.
"""

from ...trace.fields import Payload, string
from ...trace.messages import is_message
from ..transcripts import message_lists
from .conversations import Conversations, is_row

_FORM = "Claude Code log"
# These notes carry no session id, so each is known by its type and another key.
_NOTES = {"summary": "leafUuid", "file-history-snapshot": "snapshot", "": "agentType"}
# These have a uuid, or may come before the first message has shown whose log this is.
_BOOKKEEPING = (
    *("system", "result", "progress", "attachment", "queue-operation", "stream_event"),
    *("rate_limit_event", "worktree-state", "content-replacement", "permission-mode", "mode"),
    *("custom-title", "ai-title", "last-prompt", "tag", "agent-name", "agent-setting", "pr-link"),
    *("api-request-route", "atis-latch", "cost-state"),
)


class ClaudeCode:
    def __init__(self, conversations: Conversations) -> None:
        self._conversations = conversations
        self._seen: set[tuple[str, str]] = set()

    def take(self, kind: str, line: Payload, place: str) -> bool:
        """Keep the line if it is Claude Code's."""
        if not kind or "role" in line or not (session := _session_of(line)):
            return kind in _NOTES and _NOTES[kind] in line and not _has_messages(line)
        if kind in _BOOKKEEPING:
            return True
        is_said = is_message(line.get("message"))
        if not (is_said or self._conversations.is_in(_FORM)):
            return False  # Other programs' logs have a type and a session id too.
        if "uuid" in line or (is_said and kind in ("user", "assistant")):
            self._add(kind, session, line, place)
        return True

    def _add(self, kind: str, session: str, line: Payload, place: str) -> None:
        if line.get("isSidechain"):  # A sub-agent has its own file, under its parent's id.
            session += f":{string(line, 'agentId') or 'sidechain'}"
        if uuid := string(line, "uuid"):
            if (session, uuid) in self._seen:  # Resuming a session writes lines again.
                return
            self._seen.add((session, uuid))
        about = {key: line[key] for key in ("cwd", "gitBranch", "version") if key in line}
        log = self._conversations.open(session, _FORM, agent_id="claude-code", **about)
        # With no message, this is an item that no reader knows, so the conversation is refused.
        log.add(_message(line) if isinstance(line.get("message"), dict) else {"type": kind}, place)


def _message(line: Payload) -> Payload:
    message = {**line["message"], "timestamp": line.get("timestamp")}
    if line.get("isMeta") or line.get("isCompactSummary"):
        message["role"] = "system"
    result, parts = line.get("toolUseResult"), message.get("content")
    if isinstance(result, dict) and result.get("interrupted") and isinstance(parts, list):
        for part in (it for it in parts if isinstance(it, dict)):
            part["status"] = "interrupted"
    return message


def _has_messages(line: Payload) -> bool:
    return is_row(line) or bool(message_lists(line))


def _session_of(line: Payload) -> str | None:
    """The log on disk spells the id one way, and the stream another."""
    if "uuid" in line or is_message(line.get("message")):
        return string(line, "sessionId") or string(line, "session_id")
    return None if _has_messages(line) else string(line, "sessionId")
