"""Spans as packed texts. A long attribute is left out of the JSON, so that it is kept only once."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import attrgetter

from ..jsontext import dumps
from ..trace.spans import Span
from .packing import cut, joined, pack, unpack

_LONG = 200
_head = attrgetter("trace_id", "span_id", "parent_id", "name", "start", "end", "error")


def pack_spans(spans: Sequence[Span]) -> bytes:
    """A span's pieces are its JSON, its resource's, and then those of its long attributes."""
    resources = {id(span.resource): span.resource for span in spans}
    resource_texts = {key: dumps(resource) for key, resource in resources.items()}
    records = []
    for span in spans:
        long = {
            name: cut(value)
            for name, value in span.attributes.items()
            if type(value) is str and len(value) > _LONG and "\n" not in value
        }
        short = span.attributes | dict.fromkeys(long)
        pieces = [
            dumps((*_head(span), short, span.events, None, span.scope)),
            resource_texts[id(span.resource)],
        ]
        for its in long.values():
            pieces += its
        records.append(({name: len(its) for name, its in long.items()}, pieces))
    return pack(records)


def unpack_spans(data: bytes) -> Iterator[Span]:
    for counts, (text, resource, *pieces) in unpack(data):
        span, rest = Span(*json.loads(text)), iter(pieces)
        span.resource = json.loads(resource)
        for name, count in counts.items():
            span.attributes[name] = joined(islice(rest, count))
        yield span
