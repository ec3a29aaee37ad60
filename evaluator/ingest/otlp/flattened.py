"""Lists that are spelled out as attributes: `name.0.role`, `name.0.content` and so on."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypeVar

from ...trace.spans import Attributes
from .attributes import WITHHELD
from .checks import MAX_NESTING

T = TypeVar("T")


class _Branch(dict[str, Any]):
    """A level of flattened names, as opposed to an attribute's own value."""


def flat_items(fields: Attributes, name: str) -> list[Attributes]:
    """The list's items, each with its values under the rest of their names, such as `role`."""
    prefix = name + "."
    items: defaultdict[str, Attributes] = defaultdict(dict)
    for key, value in fields.items():
        if key.startswith(prefix):
            number, _, rest = key.removeprefix(prefix).partition(".")
            items[number][rest] = value
    return _in_order(items)


def unflattened(item: Attributes) -> Any:
    tree = _Branch()
    for key, value in item.items():
        *path, last = key.split(".", MAX_NESTING)
        branch = tree
        for part in path:
            if type(branch.get(part)) is not _Branch:
                branch[part] = _Branch()
            branch = branch[part]
        branch[last] = None if value in WITHHELD else value
    return _plain(tree) if any(item) else tree[""]  # An item with no names in it is one value.


def _in_order(numbered: Mapping[str, T]) -> list[T]:
    return [numbered[it] for it in sorted(sorted(filter(str.isdecimal, numbered)), key=len)]


def _plain(branch: _Branch) -> Any:
    plain = {key: _plain(it) if type(it) is _Branch else it for key, it in branch.items()}
    return _in_order(plain) if all(map(str.isdecimal, plain)) else plain
