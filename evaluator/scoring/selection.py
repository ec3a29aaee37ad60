"""Wrappers that run a scorer on only some sessions."""

import hashlib
from collections.abc import Iterable

from .scorecard import Scorer

Names = str | Iterable[str]


def name_list(names: Names) -> list[str]:
    """One name or many. A lone string is a name, not its letters."""
    return [names] if isinstance(names, str) else list(names)


def when(
    scorer: Scorer, *, agents: Names | None = None, environments: Names | None = None
) -> Scorer:
    """Run `scorer` only for these root agents, in these environments."""
    if agents is None and environments is None:
        raise ValueError("when() needs agents= or environments=")
    agent_ids = None if agents is None else set(name_list(agents))
    places = None if environments is None else set(name_list(environments))
    return lambda session: (
        scorer(session)
        if (agent_ids is None or session.agent_id in agent_ids)
        and (places is None or session.environment in places)
        else None
    )


def sampled(scorer: Scorer, share: float) -> Scorer:
    """Run `scorer` on a `share` of sessions. An id is always in or always out, on every host."""
    if not 0 <= share <= 1:
        raise ValueError("share must be between 0 and 1")
    return lambda session: scorer(session) if _rank(session.session_id) < share else None


def _rank(session_id: str) -> float:
    digest = hashlib.sha256(session_id.encode(errors="surrogatepass")).digest()
    return int.from_bytes(digest[:6], "big") / 2**48
