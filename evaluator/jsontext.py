"""JSON as it is stored and compared: compact, ASCII-escaped and free of NaN."""

import json
import math
from typing import Any

MAX_DEPTH = 200

dumps = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
canonical = json.JSONEncoder(separators=(",", ":"), sort_keys=True, default=repr).encode
readable = json.JSONEncoder(ensure_ascii=False, default=repr).encode


class _NotFinite(Exception):
    pass


def _finite_or_none(literal: str) -> float | None:
    number = float(literal)
    return number if math.isfinite(number) else None


def _finite(literal: str) -> float:
    if math.isfinite(number := float(literal)):
        return number
    raise _NotFinite


_strict = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).raw_decode
_lenient = json.JSONDecoder(parse_float=_finite_or_none, parse_constant=_finite_or_none).raw_decode
_read_string = json.JSONDecoder(strict=False).raw_decode


def decode(text: str, start: int = 0) -> tuple[Any, int, str | None]:
    """Read one value, with NaN and infinity as None. Raises ValueError.

    Returns the value, where it ends, and its source if that is fit to be stored as it stands.
    """
    try:
        try:
            value, end = _strict(text, start)
        except _NotFinite:
            return *_lenient(text, start), None
    except RecursionError:
        raise ValueError(f"nested deeper than {MAX_DEPTH} levels") from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise ValueError("a number has too many digits") from None
    source = text[start:end]
    return value, end, source if source.isascii() and "\n" not in source else None


def read_escapes(text: str) -> str:
    """Decode `text` as the inside of one string, where quotes and line breaks may stand bare."""
    decoded: str = _read_string('"' + text.replace('"', '\\"') + '"')[0]
    return decoded


def storable_json(value: Any, source: str | None = None) -> str:
    """The text to store for a decoded value, which every Python can read back."""
    try:
        text = source or dumps(value)
    except RecursionError:
        raise ValueError(f"nested deeper than {MAX_DEPTH} levels") from None
    middle = text[MAX_DEPTH:-MAX_DEPTH]  # A level that is too deep can only open here.
    if ("{" in middle or "[" in middle) and text.count("{") + text.count("[") > MAX_DEPTH:
        _check_depth(value)
    return text


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in (dict, list)
        ]
        if not level:
            return
    raise ValueError(f"nested deeper than {MAX_DEPTH} levels")
