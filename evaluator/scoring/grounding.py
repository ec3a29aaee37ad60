"""Whether the identifiers in a tool's arguments came from somewhere, or were made up."""

import math
import re
from collections.abc import Iterator
from typing import Any

from ..text import listing, plural, shorten
from ..trace.calls import ToolCall
from .scorecard import Score
from .session import Session

_IDENTIFIER = re.compile(r"#?(?=\S*\d)(?=\S*[^\W\d_])[^\W_][\w-]{2,}[^\W_]").fullmatch
# An agent works these out for itself: dates and times, quantities, and names such as utf-8.
_COMPUTED = re.compile(
    r"\d{4}-\d\d-\d\d.*|\d+(?:[.x-]\d+)*-?[a-z]{1,8}|\d{4}-?[qwh]\d\d?|[qh]\d-?\d{4}"
    r"|(?:utf|sha|base|md|iso|int|float|python|http|ipv|v)-?\d[\d-]*",
    re.IGNORECASE,
).fullmatch
_WORDS = re.compile(r"[^\W_]+").findall
_MAX_WORDS = 8  # A longer identifier is looked up by its first words.


def grounded_arguments(session: Session) -> Score | None:
    """The share of identifier-like arguments that a prompt, a user or a tool had given before."""
    session.require_understood()
    asked = [(call, name) for call in session.tool_calls for name in _identifiers(call.input)]
    if not asked or not _has_sources(session):
        return None
    first_given = _first_mentions(session, {_key(name) for _, name in asked})
    invented = [
        f"{shorten(name, 60)} in {call}"
        for call, name in asked
        if first_given.get(_key(name), math.inf) > session.position(call.use)
    ]
    grounded = len(asked) - len(invented)
    reason = f"{grounded:,} of {plural(len(asked), 'identifier')} had appeared earlier."
    if invented:
        reason += f" Invented: {listing(invented)}."
    return Score(grounded / len(asked), reason)


def _identifiers(arguments: Any) -> list[str]:
    texts = (text for text in _scalars(arguments, keys=False) if len(text) <= 200)
    return list(dict.fromkeys(it for it in texts if _IDENTIFIER(it) and not _COMPUTED(it)))


def _has_sources(session: Session) -> bool:
    """Whether the text that the agent was given was recorded. Its goal alone does not show that."""
    has_prompt = any(message.role != "assistant" for message in session.messages)
    return has_prompt and all(_has_output(call) for call in session.tool_calls if call.ok)


def _has_output(call: ToolCall) -> bool:
    return call.output is not None or (call.result is not None and "output" in call.result.payload)


def _first_mentions(session: Session, wanted: set[tuple[str, ...]]) -> dict[tuple[str, ...], int]:
    """The position of the first event that gave each identifier to the agent."""
    lengths: dict[str, set[int]] = {}
    for key in wanted:
        lengths.setdefault(key[0], set()).add(len(key))
    found: dict[tuple[str, ...], int] = {}
    for position, text, echoed in _sources(session):
        words = _WORDS(text.casefold())
        for at, word in enumerate(words):
            for length in lengths.get(word, ()):
                if (key := tuple(words[at : at + length])) in wanted and key not in echoed:
                    found[key] = min(position, found.get(key, position))
    return found


def _sources(session: Session) -> Iterator[tuple[int, str, set[tuple[str, ...]]]]:
    """Each text that the agent was given, with the identifiers in it that are only an echo."""
    yield -1, session.goal or "", set()
    for message in session.messages:
        if message.role != "assistant":
            yield session.position(message.event), message.text, set()
    for index, event in enumerate(session.events):
        if event.event_type == "model_request":  # A tool's description may list the ids it takes.
            yield index, "\n".join(_scalars(event.payload.get("tools"), keys=True)), set()
    for call in session.evident_calls:
        if call.result is not None:
            # "No such order: X" does not make X any less invented.
            echoed = set(map(_key, _identifiers(call.input))) if call.error else set()
            text = "\n".join(_scalars([call.output, call.error], keys=True))
            yield session.position(call.result), text, echoed


def _key(identifier: str) -> tuple[str, ...]:
    """Letter case and the marks between its words do not matter."""
    return tuple(_WORDS(identifier.casefold())[:_MAX_WORDS])


def _scalars(value: Any, *, keys: bool) -> Iterator[str]:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += [*value.values(), *(value if keys else ())][::-1]
        elif isinstance(value, (list, tuple)):
            pending += value[::-1]
        elif value is not None:
            # In JSON text, an escaped line break would run into the word after it.
            yield str(value).replace("\\n", "\n")
