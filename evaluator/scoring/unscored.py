"""How a scorer gives no score and says why."""

from collections.abc import Iterable

from ..trace.calls import ToolCall, cite


class Unscored(Exception):
    """Raise this in a scorer to give no score and have the message shown as the cause.

    Of any other exception only the type is shown, since its text could hold a secret.
    """


class Unavailable(Unscored):
    """An `Unscored` whose cause will pass, such as an outage. The session is tried again later."""


def require_names(calls: Iterable[ToolCall]) -> None:
    """Give no score that depends on which tool was called, if that was not recorded."""
    if unnamed := [call for call in calls if not call.name]:
        raise Unscored(f"the tool's name was not recorded for {cite(unnamed)}")
