"""The stage that everything read passes through, before it is stored, scored or printed."""

import json
import os
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from ..jsontext import dumps
from ..settings import Settings
from ..trace.events import Bundle, Event, Item, Problem, Report
from ..trace.merge import digest_of
from ..trace.redaction import Redactor
from ..trace.spans import Span
from .event_lines import MAX_NAME_BYTES

_KEY_OF_THIS_RUN = os.urandom(32)


def configured_redactor(key: bytes = _KEY_OF_THIS_RUN) -> Redactor:
    """The redactor that the environment asks for. EVALUATOR_REDACT_KEY overrides `key`."""
    settings = Settings.read("redact", "redact_file", "redact_key")
    key = settings.redact_key.encode() if settings.redact_key else key
    return Redactor(key, settings.redact, settings.redact_file)


def redact_items(
    items: Iterable[Item], redactor: Redactor, raw_ids: dict[str, str] | None = None
) -> Iterator[Item]:
    """Change each item in place. `raw_ids` is told what each redacted session id was before."""
    suspects = redactor.suspects
    for item in items:
        if isinstance(item, Event) and not suspects(item.text):
            pass  # A line's text holds its names too.
        elif isinstance(item, Span):
            _redact_span(item, redactor)
        else:
            raw_id = item.session_id
            if isinstance(item, Event):
                _redact_event(item, redactor)
            else:
                _redact_bundle(item, redactor)
            if raw_ids is not None and item.session_id != raw_id:
                raw_ids[item.session_id] = raw_id
        yield item


def redact_problems(report: Report) -> Report:
    """A `report` that does not pass on the secrets in the input that a problem quotes."""
    redactor = cache(configured_redactor)
    return lambda problem: report(Problem(*map(redactor().text, problem)))


def _redact_event(event: Event, redactor: Redactor) -> None:
    if (text := redactor.json(event.text)) != event.text:
        event.raw_digest = digest_of(event)
        event.digest = redactor.seal(event.raw_digest)
        event.text, event.payload = text, json.loads(text)
    event.session_id, event.agent_id, event.environment, event.type = (
        _name(it, redactor)
        for it in (event.session_id, event.agent_id, event.environment, event.type)
    )


def _redact_bundle(bundle: Bundle, redactor: Redactor) -> None:
    header = bundle.header
    bundle.place = redactor.text(bundle.place)
    bundle.header = header._replace(
        session_id=_name(header.session_id, redactor),
        agent_id=_name(header.agent_id, redactor),
        environment=_name(header.environment, redactor),
    )
    # An export's payloads need not hold the names.
    types = {event.type for event in bundle.events}
    names = " ".join([header.session_id, header.agent_id, header.environment, *types])
    has_suspect_name = redactor.suspects(names)
    for event in bundle.events:
        if has_suspect_name or redactor.suspects(event.text):
            _redact_event(event, redactor)


def _redact_span(span: Span, redactor: Redactor) -> None:
    # The times of its events are left out, since a pattern for numbers could match them.
    events = [untimed for _, *untimed in span.events]
    fields = [span.name, span.error, span.attributes, events, span.resource, span.scope]
    if redactor.suspects("\n".join(_words(fields, []))):
        span.name, span.error, span.attributes, events, span.resource, span.scope = json.loads(
            redactor.json(dumps(fields))
        )
        span.events = [[at, *new] for (at, *_), new in zip(span.events, events, strict=True)]


def _words(values: Iterable[Any], found: list[str]) -> list[str]:
    """Every key, string and whole number. This is several times faster than writing JSON."""
    for value in values:
        if type(value) is str:
            found.append(value)
        elif type(value) is dict:
            found += value
            _words(value.values(), found)
        elif type(value) is list:
            _words(value, found)
        elif type(value) is int:
            found.append(str(value))
    return found


def _name(name: str, redactor: Redactor) -> str:
    """Placeholders can be longer than what they replace, and the name must still fit an index."""
    redacted = redactor.text(name)
    fits = redacted == name or len(redacted.encode()) <= MAX_NAME_BYTES
    return redacted if fits else redactor.placeholder("name", name)
