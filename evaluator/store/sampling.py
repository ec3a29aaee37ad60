"""Which labels are a random sample, and of what.

A label's `drawn_from` has a line for each filter under which its session was drawn at random.
"""

import json

from ..jsontext import dumps
from .filters import Filter

# These cannot depend on how a session went. Any other field might, including one added later.
_NEUTRAL = {
    "started_from",
    "started_until",
    "root_agents",
    "session_environments",
    "metadata",
    "latest",
}


def population(wanted: Filter) -> str | None:
    """The line for a draw under this filter, or None if such a draw is not a random sample."""
    return dumps(_limits(wanted)) if _NEUTRAL.issuperset(wanted.given()) else None


def is_sample_of(drawn_from: str | None, wanted: Filter) -> bool:
    """Whether a draw covered all that `wanted` selects by agent, environment and metadata."""
    asked = _limits(wanted)
    return drawn_from is None or any(
        all(name in asked and set(asked[name]) <= set(values) for name, values in drawn.items())
        for drawn in map(json.loads, drawn_from.split("\n"))
    )


def _limits(wanted: Filter) -> dict[str, list[str]]:
    limits = {"agent": wanted.root_agents, "env": wanted.session_environments}
    limits |= {f"meta.{name}": values for name, values in sorted(wanted.metadata.items())}
    return {name: sorted(set(values)) for name, values in limits.items() if values}
