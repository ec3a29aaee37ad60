"""Score finished AI agent sessions over Failproof AI's evaluator protocol (schema version 1)."""

import os
from typing import TYPE_CHECKING

from .service import Evaluator
from .wire import AgentEvent, EvalError, EvalRequest, EvalResponse, EvaluatorConfig, JobPending

__version__ = "0.1.0"
__all__ = [
    "AgentEvent",
    "EvalError",
    "EvalRequest",
    "EvalResponse",
    "Evaluator",
    "EvaluatorConfig",
    "JobPending",
]

if TYPE_CHECKING:
    app: Evaluator
else:

    def __getattr__(name: str) -> Evaluator:
        """Build `evaluator:app` on first use, so that importing the SDK reads no settings."""
        if name != "app":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if os.path.isfile(f"{__name__}.py"):
            raise ImportError(
                f"{__name__}:app would serve the built-in rules, not your {__name__}.py, because "
                f"the package has the same name. Rename your file, say to my_{__name__}.py, and "
                f"serve my_{__name__}:app."
            )
        from .builtin import create_app

        return globals().setdefault("app", create_app(os.environ.get("EVALUATOR_TOKEN")))
