"""Compare the calls that succeeded with the calls that should have been made."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..jsontext import readable
from ..text import listing, plural, shorten
from ..trace.calls import ToolCall, cite
from .matching import Call, index_calls, match_in_order, match_unordered
from .scorecard import Score, Scorer
from .selection import Names, name_list
from .session import Session
from .unscored import require_names


def expected_calls(
    reference: Callable[[Session], Iterable[tuple[str, Any]] | None],
    *,
    only: Names | None = None,
    ordered: bool = False,
    allow_extra: bool = False,
) -> Scorer:
    """Score matched calls / (expected calls + extra calls), which is 1 only for a full match.

    `reference` gives (name, arguments) pairs, or None where it has no reference. Expected
    arguments may leave keys out at any depth; None matches any arguments. Both sides are
    limited to the tools in `only`.
    """
    tools = None if only is None else set(name_list(only))

    def score(session: Session) -> Score | None:
        wanted = reference(session)
        if wanted is None:
            return None
        session.require_understood()
        expected = [call for call in wanted if tools is None or call[0] in tools]
        succeeded = [call for call in session.evident_calls if call.ok]
        require_names(succeeded)
        made = [call for call in succeeded if tools is None or call.name in tools]
        if _needs_unknown_arguments(expected, made):
            return None
        patterns, fits = index_calls(expected, ((call.name, call.input) for call in made))
        matched = match_unordered(patterns, fits)
        in_order = match_in_order(patterns, fits, matched) if ordered else matched
        if len(in_order) == len(matched):
            matched = in_order

        used = set(matched.values())
        missing = [call for index, call in enumerate(expected) if index not in matched]
        extra = [call for index, call in enumerate(made) if index not in used]
        reason = f"{len(in_order):,} of {plural(len(expected), 'expected call')} matched."
        if missing:
            reason += f" Missing: {listing([_spell(call) for call in missing[:5]], len(missing))}."
        if len(in_order) < len(matched):
            misplaced = [made[at] for index, at in matched.items() if index not in in_order]
            reason += f" Out of order: {cite(misplaced[: len(matched) - len(in_order)])}."
        if extra:
            reason += f" Extra{' (allowed)' if allow_extra else ''}: {cite(extra)}."
        total = len(expected) + (0 if allow_extra else len(extra))
        return Score(len(in_order) / total if total else 1.0, reason)

    return score


def _needs_unknown_arguments(expected: list[Call], made: list[ToolCall]) -> bool:
    """Text in place of an object is what a logger cut short or printed, since the call worked."""
    unrecorded = {call.name for call in made if call.input is None}
    only_text = {call.name for call in made if isinstance(call.input, str)}
    return any(
        name in unrecorded or (name in only_text and isinstance(arguments, Mapping))
        for name, arguments in expected
        if arguments not in (None, {})
    )


def _spell(call: Call) -> str:
    name, arguments = call
    return name if arguments is None else f"{name}({shorten(readable(arguments), 120)})"
