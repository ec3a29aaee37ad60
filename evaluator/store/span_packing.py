"""A trace's spans as one compressed value, with each string and each list of names kept once.

The format is text, under zlib: a JSON head, and then the distinct strings with nothing between
them. That spares escaping them, and most are JSON themselves. The head has the values of all sets
of attributes in one list. There a string is its number, a long string is the numbers of its
pieces, and anything else stands under the key "value".
"""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, count, pairwise
from operator import attrgetter
from typing import Any

from ..jsontext import dumps
from ..trace.spans import Span
from .packing import cut, joined

_LONG = 8000  # Within zlib's reach, a shorter history is cheaper to compress than to cut.
_LEVEL = 3  # On spans this is as quick as level 1, and a tenth smaller.
_plain_fields = attrgetter("trace_id", "span_id", "parent_id", "name", "start", "end", "error")


def pack_spans(spans: Sequence[Span]) -> bytes:
    strings, name_lists, resource_numbers = _numbering(), _numbering(), _numbering()
    sets = list({id(span.resource): span.resource for span in spans}.values())
    rows = []
    for span in spans:
        events = [(at, name) for at, name, _ in span.events]
        rows.append((_plain_fields(span), events, resource_numbers[id(span.resource)], span.scope))
        sets += span.attributes, *[attributes for _, _, attributes in span.events]
    names = [name_lists[tuple(attributes)] for attributes in sets]
    values = [
        {"value": value}
        if type(value) is not str
        else strings[value]
        if len(value) < _LONG
        else [strings[piece] for piece in cut(value)]
        for value in chain.from_iterable(map(dict.values, sets))
    ]
    head = rows, len(resource_numbers), list(name_lists), names, values, list(map(len, strings))
    return zlib.compress("".join([dumps(head), *strings]).encode(errors="surrogatepass"), _LEVEL)


def unpack_spans(data: bytes) -> Iterator[Span]:
    text = zlib.decompress(data).decode(errors="surrogatepass")
    head, end = json.JSONDecoder().raw_decode(text)
    rows, resource_count, name_lists, names, packed_values, lengths = head
    strings = [text[start:stop] for start, stop in pairwise(accumulate(lengths, initial=end))]
    values = (_value(it, strings) for it in packed_values)
    sets = (dict(zip(name_lists[number], values, strict=False)) for number in names)
    resources = [next(sets) for _ in range(resource_count)]
    for fields, events, resource, scope in rows:
        fields += next(sets), [[*event, next(sets)] for event in events], resources[resource], scope
        yield Span(*fields)


def _numbering() -> defaultdict[Any, int]:
    """Gives each key a number when it is first looked up."""
    return defaultdict(count().__next__)


def _value(packed: Any, strings: list[str]) -> Any:
    if type(packed) is int:
        return strings[packed]
    return packed["value"] if type(packed) is dict else joined(strings[it] for it in packed)
