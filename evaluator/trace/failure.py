"""Whether a call failed: by its source's word, or else by what it returned."""

import json
import re
from typing import Any

from .fields import Payload, as_text, outcome_of, string

FAILURES = frozenset({"error", "failed", "failure", "crashed", "timeout", "rejected"})
INTERRUPTIONS = frozenset({"paused", "cancelled", "canceled", "interrupted", "aborted"})

_STATUS_FLAGS = {"error": True, "failed": True, "success": False}
_ERROR_TEXT = re.compile(
    r"\s*(?:Error:|Tool error:|Traceback \(most recent call last\)|<tool_use_error>"
    r"|An error occurred while (?:running the tool|parsing tool arguments|invoking the function)"
    r"|Error (?:executing|invoking) tool\b|Failed to invoke Tool `|Tool '[^']*' failed after \d)"
).match
# An object with no other keys than these holds only an error. With more, it is data.
_ERROR_KEYS = frozenset(
    {"error", "code", "error_code", "message", "error_message", "type", "status", "detail", "ok"}
)


def error_of(event_type: str, payload: Payload) -> str | None:
    """What went wrong, if the event reports a failure."""
    if error := payload.get("error"):
        return as_text(payload.get("output") or "error" if error is True else error)
    if event_type == "error":
        return string(payload, "message") or "error"
    if "outcome" in payload and (outcome := outcome_of(payload)) in FAILURES:
        return outcome
    if event_type == "tool_result":
        return failure_of(payload.get("output"), flag_of(payload))
    return as_text(payload.get("output")) or "error" if payload.get("is_error") is True else None


def flag_of(fields: Payload) -> bool | None:
    """Whether a result's source calls it a failure. None if it does not say."""
    flag = fields.get("is_error", fields.get("isError"))
    if isinstance(flag, bool):
        return flag
    status = fields.get("status")
    return _STATUS_FLAGS.get(status.lower()) if isinstance(status, str) else None


def failure_of(output: Any, flag: bool | None = None) -> str | None:
    """The error in a tool's output, if it is one. `flag` is what the source says of it."""
    report = output
    if isinstance(output, str):
        if flag is None and _ERROR_TEXT(output):
            return output
        report = _object_in(output)
    if isinstance(report, dict) and _is_error_report(report):
        return _message(report)
    return as_text(output) or "error" if flag else None


def _object_in(text: str) -> Any:
    """Most outputs are data with no key that could report a failure, and are not worth parsing."""
    if not (text.lstrip().startswith("{") and ("rror" in text or '"success"' in text)):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _is_error_report(report: Payload) -> bool:
    if report.get("isError", report.get("is_error")) is True or report.get("success") is False:
        return True
    if not report.keys() <= _ERROR_KEYS:
        return False
    # A status with no explanation may be that of something that the tool looked up.
    explained = report.get("status") == "error" and len(report) > 1
    return explained or any(map(report.get, ("error", "error_code", "error_message")))


def _message(report: Payload) -> str:
    """The report's words, or all of it where they alone would leave something out."""
    if len(report) == 1 and (error := string(report, "error")):
        return error
    blocks = report.get("content")
    texts = [it.get("text") for it in blocks if type(it) is dict] if type(blocks) is list else []
    return "\n".join(text for text in texts if isinstance(text, str)) or as_text(report)
