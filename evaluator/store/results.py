"""A result, and the Evaluation row that shows it."""

from dataclasses import dataclass
from typing import Any

from ..times import format_time

Json = dict[str, Any]


@dataclass(slots=True)
class Result:
    """How an evaluation ended. `status` is "done", "error" or "timeout"."""

    status: str
    scores: dict[str, float] | None = None
    reasoning: dict[str, str] | None = None
    summary: str | None = None
    error: str | None = None
    version: str | None = None
    attempt_count: int = 1
    duration_ms: int = 0
    errors: dict[str, str] | None = None

    def row(
        self,
        uuid: str,
        session_id: str,
        agent_id: str,
        environment: str,
        created_at: int,
        completed_at: int,
    ) -> Json:
        return {
            "id": uuid,
            "evaluation_id": uuid,
            "session_id": session_id,
            "agent_id": agent_id,
            "environment": environment,
            "status": self.status,
            "scores": self.scores,
            "reasoning": self.reasoning,
            "summary": self.summary,
            "error": self.error,
            "errors": self.errors,
            "attempt_count": self.attempt_count,
            "duration_ms": self.duration_ms,
            "completed_at": format_time(completed_at),
            "created_at": format_time(created_at),
            "evaluator_version": self.version,
        }


def failures_text(row: Json) -> str:
    """An Evaluation row's failed scorers, as "key (cause); key (cause)"."""
    return "; ".join(f"{key} ({cause})" for key, cause in (row.get("errors") or {}).items())
