"""Find words in what sessions said, passed to tools, got back, or failed with.

There is no index. A block is parsed only if its distinct pieces hold every part of the words.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ..db import Transaction
from ..jsontext import decode, read_escapes
from ..text import folded
from ..trace.fields import ENVELOPE
from . import payloads
from .packing import CUT, joined, pieces_in, unpack

# Under these keys all is the user's own, even a number or a field called `id`.
_DATA = frozenset({"input", "arguments", "args", "output", "result", "response", "error", "json"})
_LABELS = ENVELOPE | {
    *("id", "role", "kind", "part_kind", "name", "tool_name", "toolName", "hook_name", "model"),
    *("status", "outcome", "stop_reason", "finish_reason", "signature", "tools", "metadata"),
}
_ID_ENDINGS = ("_id", "Id")
# The words are split at what JSON may spell in another way, and where packing may cut.
_UNSURE = re.compile(rf'\\u[0-9a-f]{{0,4}}|["\\/\x00-\x1f]|{CUT}')
_BACKSLASHES = re.compile(r"\\\\+")
_OTHER_ESCAPE = re.compile(r"\\(?!u[0-9a-fA-F][0-9a-fA-F][0-9a-fA-F][0-9a-fA-F])")


class Words:
    """A literal, in any letter case, with accents composed or not."""

    def __init__(self, words: str) -> None:
        self._words = folded(words, "NFC")
        self._parts = [part for part in _UNSURE.split(folded(words, "NFD")) if part]

    def may_be_in(self, json_text: str) -> bool:
        """A quick look that needs no parse. If this is false, the words are not there."""
        text = folded(_unescaped(json_text), "NFD")
        return all(part in text for part in self._parts)

    def are_in(self, event_type: str, json_text: str) -> bool:
        payload = json.loads(json_text)
        # The other fields of a start are metadata.
        said = payload.get("goal") if event_type == "agent_start" else payload
        return self._are_among(_texts(said, is_data=False))

    def are_in_a_value(self, json_text: str) -> bool:
        """Names, ids and types count too."""
        return self.may_be_in(json_text) and self._are_among(_texts(json.loads(json_text), True))

    def _are_among(self, texts: Iterator[str]) -> bool:
        return any(self._words in folded(text, "NFC") for text in texts)


def matching(tx: Transaction, keys: Sequence[int], words: str) -> set[int]:
    """The keys of the sessions that hold `words`."""
    wanted, found = Words(words), set()
    for key, data in payloads.blocks(tx, keys):
        # The words may begin or end inside the mark at which a piece was cut.
        if (
            key not in found
            and wanted.may_be_in(joined(["", *pieces_in(data), ""]))
            and any(wanted.are_in(kind, joined(pieces)) for _, _, kind, pieces in unpack(data))
        ):
            found.add(key)
    return found


def _texts(said: Any, is_data: bool) -> Iterator[str]:
    waiting = [(said, is_data)]
    while waiting:
        value, is_data = waiting.pop()
        if isinstance(value, str):
            yield value
            if "\\" in value:
                yield _unescaped(value)
                with suppress(ValueError):
                    waiting.append((decode(value.lstrip())[0], True))
        elif isinstance(value, list):
            waiting += [(item, is_data) for item in value]
        elif isinstance(value, dict):
            waiting += [
                (item, is_data or name in _DATA)
                for name, item in value.items()
                if is_data or not (name in _LABELS or name.endswith(_ID_ENDINGS))
            ]
        elif is_data and type(value) in (int, float):
            yield str(value)


def _unescaped(text: str) -> str:
    """Put characters in place of their \\u escapes, however deep in strings the JSON is held."""
    if "\\u" not in text:
        return text
    return read_escapes(_OTHER_ESCAPE.sub(r"\\\\", _BACKSLASHES.sub(r"\\", text)))
