"""A call's arguments: how they are decoded, and when two calls have the same.

4 and 4.0 are one argument, but 1 and true are not. To be compared, arguments are split into a
shape, which has their keys and the lengths of their lists, and the values at its leaves.
"""

from collections.abc import Hashable, Mapping
from typing import Any

from ..jsontext import decode, storable_json

# A leaf is None. A list or an object is its kind, its keys or indexes, and each one's shape.
Shape = tuple[type, tuple[Any, ...], tuple["Shape", ...]] | None
Leaves = tuple[Hashable, ...]

_COMMON_LEAVES = frozenset({str, int, float})


def arguments_of(value: Any) -> Any:
    """The arguments that a model wrote, out of JSON in a string, even one encoded twice."""
    if not isinstance(value, str):
        return value
    parsed = _decoded(value) if value.strip() else {}
    if isinstance(parsed, str) and parsed.lstrip().startswith(("{", "[")):
        return _decoded(parsed)
    return parsed


def _decoded(text: str) -> Any:
    try:
        parsed, end, _ = decode(stripped := text.strip())
        storable_json([[parsed]], stripped)
    except ValueError:  # Models do write broken arguments; those stay text.
        return text
    return parsed if end == len(stripped) else text


def split(arguments: Any) -> tuple[Shape, Leaves]:
    """The result is equal for equal arguments."""
    leaves: list[Hashable] = []
    return _shape_of(arguments, leaves), tuple(leaves)


def leaves_at(arguments: Any, shape: Shape) -> Leaves | None:
    """The values at the leaves of `shape`, or None if the arguments do not have them all."""
    leaves: list[Hashable] = []
    return tuple(leaves) if _fits(arguments, shape, leaves) else None


def _shape_of(value: Any, leaves: list[Hashable]) -> Shape:
    if type(value) in _COMMON_LEAVES:
        leaves.append(value)
        return None
    kind: type
    if isinstance(value, (list, tuple)):
        kind, keys = list, tuple(range(len(value)))
    elif isinstance(value, (dict, Mapping)):
        kind, keys = dict, tuple(sorted(value))
    else:
        leaves.append((bool, value) if isinstance(value, bool) else value)
        return None
    parts = []
    for key in keys:
        parts.append(_shape_of(value[key], leaves))
    return kind, keys, tuple(parts)


def _fits(value: Any, shape: Shape, leaves: list[Hashable]) -> bool:
    if shape is None:
        return _shape_of(value, leaves) is None
    kind, keys, parts = shape
    if kind is dict and not isinstance(value, (dict, Mapping)):
        return False
    if kind is list and not (isinstance(value, (list, tuple)) and len(value) == len(keys)):
        return False
    for index, key in enumerate(keys):
        if (kind is dict and key not in value) or not _fits(value[key], parts[index], leaves):
            return False
    return True
