"""Claude Code's logs."""

from ...trace.fields import Payload, string
from ...trace.messages import is_message
from ..transcripts import message_lists
from .conversations import Conversations, is_row

_FORM = "Claude Code log"
# These notes carry no session id, so each is known by another key.
_NOTES = {"summary": "leafUuid", "file-history-snapshot": "snapshot"}
_BOOKKEEPING = (
    *("system", "result", "progress", "attachment", "queue-operation", "stream_event"),
    *("rate_limit_event", "worktree-state", "content-replacement", "permission-mode", "mode"),
    *("custom-title", "ai-title", "last-prompt", "tag", "agent-name", "agent-setting", "pr-link"),
)


class ClaudeCode:
    def __init__(self, conversations: Conversations) -> None:
        self._conversations = conversations
        self._seen: set[tuple[str, str]] = set()

    def take(self, kind: str, line: Payload, place: str) -> bool:
        """Keep the line if it is Claude Code's."""
        if not kind or "role" in line or not (session := _session_of(line)):
            return kind in _NOTES and _NOTES[kind] in line
        message = line.get("message")
        if kind in _BOOKKEEPING:
            return True
        if not is_message(message) and session not in self._conversations.by_id:
            return False  # Other programs' logs have a type and a session id too.
        if line.get("isSidechain"):  # A sub-agent has its own file, under its parent's id.
            session += f":{string(line, 'agentId') or 'sidechain'}"
        if uuid := string(line, "uuid"):
            if (session, uuid) in self._seen:  # Resuming a session writes lines again.
                return True
            self._seen.add((session, uuid))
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
        log = self._conversations.open(session, _FORM, agent_id="claude-code", **about)
        log.add(message or {"type": kind}, place)
        return True


def _session_of(line: Payload) -> str | None:
    """The log on disk spells the id one way, and `--output-format stream-json` another."""
    is_claude = "uuid" in line or is_message(line.get("message"))
    if is_claude or not (is_row(line) or message_lists(line)):
        return string(line, "sessionId") or (string(line, "session_id") if is_claude else None)
    return None
