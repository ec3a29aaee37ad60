"""Many JSON texts as one compressed value, with what repeats among them kept once.

Agents resend their history with every request, and zlib looks back only 32 KiB. So a long text is
cut at each message's role, and each distinct piece is stored once.

The format is lines, under zlib: first a JSON list that has [*head, piece numbers] for each text,
then the pieces.
"""

import json
import zlib
from collections.abc import Iterable
from typing import Any

from ..jsontext import dumps

Pieces = list[str]

_CUT = "role"
_LEAST_TO_CUT = 1000


def cut(text: str) -> Pieces:
    return text.split(_CUT) if len(text) > _LEAST_TO_CUT else [text]


joined = _CUT.join


def pack(records: Iterable[tuple[Any, ...]]) -> bytes:
    """Each record is any JSON values, and last the pieces of a text that has no line break."""
    numbers: dict[str, int] = {}
    heads = [
        (*head, [numbers.setdefault(piece, len(numbers)) for piece in pieces])
        for *head, pieces in records
    ]
    return zlib.compress("\n".join([dumps(heads), *numbers]).encode(), 1)


def unpack(data: bytes) -> list[list[Any]]:
    """The records again. They share their pieces, so a repeated history takes no more memory."""
    heads, *pieces = zlib.decompress(data).decode().split("\n")
    records: list[list[Any]] = json.loads(heads)
    for record in records:
        record[-1] = [pieces[number] for number in record[-1]]
    return records
