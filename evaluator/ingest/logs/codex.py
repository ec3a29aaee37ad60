"""Codex's logs, which it calls rollouts.

The conversation is in the `response_item` lines. Each release adds other kinds of line, and these
are passed over unless they could hold words or a call.
"""

import re
from typing import Any

from ...trace.fields import Payload, amount, string
from ...trace.messages import read_content
from .conversations import Conversations

_FORM = "Codex log"
_TYPES = ("response_item", "event_msg", "turn_context", "compacted")
_MARKS_OF_SPEECH = frozenset({"role", "content", "text", "message", "name", "arguments", "call_id"})
# Codex sends these in the user's name.
_CONTEXT = (
    *("<environment_context>", "<user_instructions>", "<subagent_notification>"),
    "# AGENTS.md instructions",
)
# A result has no flag. It shows a failure by a command's exit status, or by how it opens.
_FAILURE = re.compile(
    r"(?:Chunk ID: .*\n)?(?:Wall time: .*\n)?(?:Process exited with code|Exit code:) -?[1-9]"
    r'|\{"output":.*"metadata":\{"exit_code":-?[1-9]'
    r"|failed to |unable to |unsupported call: |\w+ (?:verification )?failed: "
).match


class Codex:
    def __init__(self, conversations: Conversations) -> None:
        self._conversations = conversations
        self._model: str | None = None
        self._total: Any = None
        self._reply: Payload = {}
        self._failed_calls: set[str] = set()
        self._ancestor: str | None = None
        self._first_own_line: float = 0

    def take(self, kind: str, line: Payload, place: str) -> bool:
        """Keep the line if it is Codex's."""
        payload = line.get("payload")
        if kind == "session_meta" and isinstance(payload, dict):
            self._start(payload)
        elif kind in _TYPES and isinstance(payload, dict):
            is_inherited = 0 < (amount(line, "ordinal") or 0) < self._first_own_line
            if not is_inherited:
                self._read(kind, line, place)
        elif not (self._conversations.is_in(_FORM) and {"timestamp", "payload"} <= line.keys()):
            return False
        elif not isinstance(payload, dict) or payload.keys() & _MARKS_OF_SPEECH:
            # No reader knows this item, so the conversation is refused.
            self._conversations.open(None, _FORM).add({"type": kind}, place)
        return True

    def _start(self, header: Payload) -> None:
        """A fork goes on with a copy of its parent's log, header and all."""
        if self._ancestor is None or header.get("id") != self._ancestor:
            about = {key: header[key] for key in ("cwd", "cli_version") if key in header}
            self._conversations.open(header.get("id"), _FORM, agent_id="codex", **about)
            self._first_own_line = amount(header, "subagent_history_start_ordinal") or 0
        self._ancestor = string(header, "forked_from_id")

    def _read(self, kind: str, line: Payload, place: str) -> None:
        payload = line["payload"]
        log = self._conversations.open(None, _FORM, agent_id="codex")
        if kind == "turn_context":
            self._model = string(payload, "model")
        elif kind == "response_item" and payload.get("type") != "ghost_snapshot":
            item = {"model": self._model, **payload, "timestamp": line.get("timestamp")}
            self._annotate(item)
            log.add(item, place)
        elif payload.get("type") == "item_completed" and type(done := payload.get("item")) is dict:
            if done.get("status") in ("failed", "declined"):
                self._failed_calls.add(string(done, "id") or "")
        elif payload.get("type") == "token_count" and isinstance(info := payload.get("info"), dict):
            # The count follows its reply, and is repeated until the next one.
            if (total := info.get("total_token_usage")) is None or total != self._total:
                self._reply.setdefault("usage", info.get("last_token_usage"))
            self._total = total

    def _annotate(self, item: Payload) -> None:
        turn = read_content(item.get("content") if "role" in item else [item], "user")
        if item.get("role") == "user" and turn.text.startswith(_CONTEXT):
            item["role"] = "system"
        elif item.get("role") == "assistant" or turn.calls:
            self._reply = item
        for answer in turn.answers:
            text = answer.output if isinstance(answer.output, str) else ""
            if answer.id in self._failed_calls or _FAILURE(text):
                item["is_error"] = True
