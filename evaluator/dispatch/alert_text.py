"""An alert in plain sentences, for a terminal or a chat."""

from collections.abc import Iterator

from ..analysis.causes import describe
from ..store.alerts import Alert
from ..text import listing


def alert_lines(alert: Alert) -> Iterator[str]:
    """The headline comes first, and then any quoted error, the causes and the examples."""
    yield from alert.text.split("\n")
    for cause in alert.causes:
        yield f"{cause['share']:.0%} of it goes with {describe(cause)}."
    if alert.sessions:
        yield f"Examples: {listing(alert.sessions)}"
