"""Claude Code's logs: those on disk, and what `--output-format stream-json` prints.

Each line of the conversation has a `uuid`, by which the next line refers to it. Each release adds
kinds of line that have none, and these are bookkeeping.
"""

from ...trace.fields import Payload, first, string
from ...trace.messages import is_message
from ..transcripts import message_lists
from .conversations import Conversations, is_row

_FORM = "Claude Code log"
_SUB_AGENT_IDS = ("agentId", "agent_id", "parent_tool_use_id")
# These notes carry no session id, so each is known by another key.
_NOTES = {"summary": "leafUuid", "file-history-snapshot": "snapshot"}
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
        self._last_usage: dict[str, Payload] = {}

    def take(self, kind: str, line: Payload, place: str) -> bool:
        """Keep the line if it is Claude Code's."""
        if not kind or "role" in line or not (session := _session_of(line)):
            return _is_note(kind, line) and not is_row(line)
        if kind == "result" and isinstance(totals := line.get("usage"), dict):
            # A stream counts output tokens only for a whole turn, so its last reply gets them.
            self._last_usage.pop(session, {})["output_tokens"] = totals.get("output_tokens")
        is_aside = self._seen and "uuid" not in line and kind not in ("user", "assistant")
        if is_aside or kind in _BOOKKEEPING:
            return True
        if not (is_message(line.get("message")) or self._conversations.is_in(_FORM)):
            return False  # Other programs' logs have a type and a session id too.
        self._add(kind, session, line, place)
        return True

    def _add(self, kind: str, session: str, line: Payload, place: str) -> None:
        if line.get("isSidechain") or line.get("parent_tool_use_id"):
            session += f":{first(line, _SUB_AGENT_IDS) or 'sidechain'}"
        if uuid := string(line, "uuid"):
            if (session, uuid) in self._seen:  # Resuming a session writes lines again.
                return
            self._seen.add((session, uuid))
        about = {key: line[key] for key in ("cwd", "gitBranch", "version") if key in line}
        log = self._conversations.open(session, _FORM, agent_id="claude-code", **about)
        # A line with no message becomes an item that no reader knows, which refuses the log.
        message = _message(line) if isinstance(line.get("message"), dict) else {"type": kind}
        if "session_id" in line and isinstance(usage := message.get("usage"), dict):
            usage.pop("output_tokens", None)  # This was counted as the reply began.
            self._last_usage[session] = usage
        log.add(message, place)


def _message(line: Payload) -> Payload:
    message = {**line["message"], "timestamp": line.get("timestamp")}
    if line.get("isMeta") or line.get("isCompactSummary"):
        message["role"] = "system"
    result, parts = line.get("toolUseResult"), message.get("content")
    if isinstance(result, dict) and result.get("interrupted") and isinstance(parts, list):
        for part in (it for it in parts if isinstance(it, dict)):
            part["status"] = "interrupted"
    return message


def _is_note(kind: str, line: Payload) -> bool:
    if kind:
        return kind in _NOTES and _NOTES[kind] in line
    # A file beside a sub-agent's log describes it.
    return "agentType" in line and not any(isinstance(it, (dict, list)) for it in line.values())


def _session_of(line: Payload) -> str | None:
    """The log on disk spells the id one way, and the stream another."""
    if "uuid" in line or is_message(line.get("message")):
        return string(line, "sessionId") or string(line, "session_id")
    return None if is_row(line) or message_lists(line) else string(line, "sessionId")
