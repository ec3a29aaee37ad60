"""Write scorers as functions of a `Session`, and combine them in a `Scorecard`."""

from ..trace.calls import ToolCall
from ..trace.conversation import Message
from .grounding import grounded_arguments
from .judge import Judge
from .policies import budget, tool_policy
from .reference import expected_calls
from .rules import RULES, completion, error_recovery, tool_efficiency, tool_reliability
from .scorecard import Score, Scorecard, Scorer
from .selection import sampled, when
from .session import Session
from .unscored import Unavailable, Unscored

__all__ = [
    "RULES",
    "Judge",
    "Message",
    "Score",
    "Scorecard",
    "Scorer",
    "Session",
    "ToolCall",
    "Unavailable",
    "Unscored",
    "budget",
    "completion",
    "error_recovery",
    "expected_calls",
    "grounded_arguments",
    "sampled",
    "tool_efficiency",
    "tool_policy",
    "tool_reliability",
    "when",
]
