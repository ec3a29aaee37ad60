"""How much was read, so that a person can see at once if calls went missing."""

from dataclasses import dataclass

from ..text import plural


@dataclass
class CallCounts:
    sessions: int = 0
    model_calls: int = 0
    tool_calls: int = 0
    failed_calls: int = 0

    def add(self, kind: str, failed: bool, count: int = 1) -> None:
        """`kind` is "model" or "tool"."""
        if kind == "model":
            self.model_calls += count
        else:
            self.tool_calls += count
        self.failed_calls += count * failed

    def include(self, other: "CallCounts") -> None:
        for name, count in vars(other).items():
            vars(self)[name] += count

    def __str__(self) -> str:
        return (
            f"{plural(self.sessions, 'session')}, {plural(self.model_calls, 'model call')}, "
            f"{plural(self.tool_calls, 'tool call')}, {plural(self.failed_calls, 'failed call')}"
        )
