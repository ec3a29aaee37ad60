"""Recorded text and JSON, laid out for reading."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ...jsontext import readable
from ...text import folded, shorten
from ...trace.arguments import arguments_of
from .markup import Markup, h, join

# A terminal's colours, cursor moves, titles and links.
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_LINE_CHARS = 90
_MAX_DECODED_DEPTH = 6
_OPEN_CHARS, _OPEN_LINES = 1500, 12
_VALUE_CHARS, _PREVIEW_CHARS = 50_000, 600


@dataclass
class Values:
    """One page's values. It marks the `sought` text, and shows less once its `room` is used."""

    sought: str = ""
    room: int = 500_000

    def prose(self, text: str | None, source: str, label: str = "") -> Markup | None:
        """`source` is the address that has all of it. With a `label`, it starts folded."""
        if not text:
            return None
        pieces, rest = self._fitted([text], source)
        plain = "".join(pieces)
        shown = h.p(self._marked(plain), rest, class_="prose", dir=direction_of(plain))
        return self._fold(label, plain, shown) if label else shown

    def block(self, value: Any, source: str, label: str = "") -> Markup:
        pieces, rest = self._fitted(_pieces(value, 0), source)
        plain = "".join(pieces)
        shown = h.pre((_isolated(it, self._marked(it)) for it in pieces), rest)
        if label or len(plain) > _OPEN_CHARS or plain.count("\n") >= _OPEN_LINES:
            return self._fold(label or h.span(shorten(plain, 200), class_="preview"), plain, shown)
        return shown

    def _fitted(self, pieces: Iterable[str], source: str) -> tuple[list[str], Markup | None]:
        kept, left = [], max(min(self.room, _VALUE_CHARS), _PREVIEW_CHARS)
        for piece in pieces:
            kept.append(without_escapes(piece[:left]))
            self.room -= min(len(piece), left)
            if (left := left - len(piece)) < 0:
                return kept, join("… ", h.a("Show all", href=source, class_="rest"))
        return kept, None

    def _fold(self, label: str, plain: str, shown: Markup) -> Markup:
        is_found = bool(self.sought) and folded(self.sought) in folded(plain)
        return h.details(h.summary(label), shown, open=is_found)

    def _marked(self, text: str) -> Any:
        if not self.sought:
            return text
        pieces = re.split(f"({re.escape(self.sought)})", text, maxsplit=50, flags=re.IGNORECASE)
        return [h.mark(it) if index % 2 else it for index, it in enumerate(pieces)]


def whole(value: Any) -> Markup:
    return h.pre(_isolated(it, it) for it in map(without_escapes, _pieces(value, 0)))


def without_escapes(text: str) -> str:
    return _ESCAPES.sub("", text) if "\x1b" in text else text


def direction_of(text: str) -> str:
    """Most letters decide. Browsers go by the first, which may be in one foreign word."""
    sample = text[:1000]
    if sample.isascii() or 2 * len(_RIGHT_TO_LEFT.findall(sample)) < sum(map(str.isalpha, sample)):
        return "ltr"
    return "rtl" if _RIGHT_TO_LEFT.search(sample) else "ltr"


def _isolated(text: str, shown: Any) -> Any:
    """One string's direction must not reorder the punctuation around it."""
    return shown if text.isascii() else h.bdi(shown, dir=direction_of(text))


def _pieces(value: Any, depth: int) -> Iterator[str]:
    """Unlike indented JSON, this keeps a string's line breaks, and opens JSON in a string."""
    if type(value) is str and value.startswith(("{", "[")) and depth < _MAX_DECODED_DEPTH:
        value = arguments_of(value)
    if type(value) is str and not depth:
        yield value
    elif type(value) is str:
        yield from ('"', value.replace("\n", "\n" + "  " * (depth + 1)), '"')
    elif type(value) in (dict, list):
        is_object, is_short = type(value) is dict, _room_after(value, _LINE_CHARS) >= 0
        outer, inner = ("", "") if is_short else ("\n" + "  " * n for n in (depth, depth + 1))
        yield "{" if is_object else "["
        for index, item in enumerate(value):
            yield f",{inner or ' '}" if index else inner
            if is_object:
                yield from ('"', item, '": ')
            yield from _pieces(value[item] if is_object else item, depth + 1)
        yield outer + ("}" if is_object else "]")
    else:
        yield readable(value)


def _room_after(value: Any, room: int) -> int:
    """Count what is left of a line once the value is on it. Below 0, it does not fit."""
    if type(value) is str:
        return -1 if "\n" in value[:room] else room - len(value) - 2
    if type(value) not in (dict, list):
        return room - len(str(value))
    for item in value:
        if (room := _room_after(item, room - 2) if room > 2 else -1) < 0:
            break
        if type(value) is dict:
            room = _room_after(value[item], room - 2)
    return room
