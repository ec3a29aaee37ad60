"""Many JSON texts as one compressed value, with what repeats among them kept once.

Agents resend their history with every request, and zlib looks back only 32 KiB. So a long text is
cut at each message's role, and each distinct piece is stored once.

The format is lines, under zlib. The first is a JSON list of columns, with a value for each text.
Its last column has the numbers of each text's pieces, or is null if no text was cut. The pieces
follow.
"""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from ..jsontext import dumps

Pieces = Sequence[str]

CUT = "role"
_LEAST_TO_CUT = 1000


def cut(text: str) -> Pieces:
    return text.split(CUT) if len(text) > _LEAST_TO_CUT else (text,)


joined = CUT.join


def pack(records: Iterable[tuple[Any, ...]]) -> bytes:
    """Each record is any JSON values, and last the pieces of a text that has no line break."""
    *columns, texts = zip(*records, strict=True)
    lines, numbers = list(chain.from_iterable(texts)), None
    if len(lines) > len(texts):
        number_of = {piece: number for number, piece in enumerate(dict.fromkeys(lines))}
        lines, numbers = list(number_of), [[number_of[piece] for piece in it] for it in texts]
    return zlib.compress(
        "\n".join([dumps([*columns, numbers]), *lines]).encode(errors="surrogatepass"), 1
    )


def pieces_in(data: bytes) -> Pieces:
    """The distinct pieces, at a fraction of the cost of `unpack`."""
    return zlib.decompress(data).decode().split("\n")[1:]


def unpack(data: bytes) -> Iterator[tuple[Any, ...]]:
    """The records again. They share their pieces, so a repeated history takes no more memory."""
    head, *pieces = zlib.decompress(data).decode(errors="surrogatepass").split("\n")
    *columns, numbers = json.loads(head)
    if numbers is None:
        return zip(*columns, zip(pieces), strict=True)
    return zip(*columns, ([pieces[number] for number in it] for it in numbers), strict=True)
