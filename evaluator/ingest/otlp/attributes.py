"""Reading attributes. Nothing checks their values, so each may hold anything."""

from typing import Any

from ...jsontext import decode, storable_json
from ...trace.spans import Attributes, Span
from .conventions import MODEL, NAMES, OTHER, Names

# Instrumentations write these in place of content that they were told not to capture.
WITHHELD = (None, "__REDACTED__", "<not specified>", "[REDACTED]", "<REDACTED>")

DETAIL_EVENTS = (
    "gen_ai.client.inference.operation.details",
    "gen_ai.content.prompt",
    "gen_ai.content.completion",
)
_IN_METADATA = [
    (name, name.removeprefix("metadata."))
    for name in NAMES.session + NAMES.agent + NAMES.call_id
    if name.startswith("metadata.")
]


def fields_of(span: Span) -> Attributes:
    """A span's attributes, with those that are written in its events or in `metadata`."""
    fields = span.attributes
    for _, name, attributes in span.events:
        if name in DETAIL_EVENTS:
            fields = dict(fields) if fields is span.attributes else fields
            fields.update(attributes)
    if "metadata" in fields and isinstance(metadata := parsed(fields["metadata"]), dict):
        return {name: metadata[key] for name, key in _IN_METADATA if key in metadata} | fields
    return fields


def kind_of(span: Span) -> str:
    attributes = span.attributes
    for ending, kind in NAMES.misnamed:
        if span.name.endswith(ending):
            return kind
    for name, kinds in NAMES.kinds:
        if isinstance(value := attributes.get(name), str) and value in kinds:
            return kinds[value]
    # Older instrumentations name no operation, and newer ones may have names of their own.
    return MODEL if "gen_ai.request.model" in attributes else OTHER


def captured(fields: Attributes, names: Names) -> Any:
    """The value under the first of these names whose content was not withheld."""
    for name in names:
        if name in fields and fields[name] not in WITHHELD:
            return fields[name]
    return None


def identifier(fields: Attributes, names: Names) -> str | None:
    """The first of these that holds a name or an id."""
    for name in names:
        if name in fields and type(value := fields[name]) in (str, int) and value != "":
            return str(value)
    return None


def parsed(value: Any) -> Any:
    """The object or array whose JSON a string holds. Anything else comes back as it is."""
    if not isinstance(value, str) or not (text := value.strip()).startswith(("{", "[")):
        return value
    try:
        inner, end, _ = decode(text)
        storable_json(inner, text)
    except ValueError:
        return value
    return inner if end == len(text) else value
