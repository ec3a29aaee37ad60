"""Which result answers which call, for tools and models alike.

A result goes to a waiting call with its agent, id and name. Failing that, it goes to another
agent's call with its id, or to one of its own agent's where either of the two has no id.

Where several calls fit, those of the latest turn come first, oldest first. So parallel calls are
answered in order, and an abandoned call does not take its retry's result.
"""

from collections import deque
from typing import Any, Generic, TypeVar

T = TypeVar("T")

Identity = tuple[str, str | None, str | None]  # An event's agent, call id and name.
_Pattern = tuple[Any, Any, Any]  # An identity in which `_ANY` may stand for a field.
_Turns = list[tuple[int, deque[T]]]
_ANY = ...


class Waiting(Generic[T]):
    """The calls that have no result yet. Adding or taking one costs the same however many wait."""

    def __init__(self) -> None:
        self.calls: dict[T, tuple[Identity, int]] = {}
        # An index for each set of fields that a search has left open. Most sessions need one.
        self._indexes: dict[tuple[bool, ...], dict[_Pattern, _Turns[T]]] = {}

    def add(self, call: T, identity: Identity, turn: int) -> None:
        self.calls[call] = identity, turn
        for open_fields in self._indexes:
            self._file(call, open_fields)

    def take(self, identity: Identity) -> T | None:
        """The call that a result with this identity answers."""
        if len(self.calls) == 1 and next(iter(self.calls.values()))[0] == identity:
            return self.calls.popitem()[0]
        agent, call_id, name = identity
        looser: list[tuple[Any, Any]] = (
            [(_ANY, call_id), (agent, None)] if call_id else [(agent, _ANY)]
        )
        for source in [(agent, call_id), *looser]:
            for its_name in (name, None) if name else (_ANY,):
                if (call := self._take_match((*source, its_name))) is not None:
                    return call
        return None

    def _take_match(self, pattern: _Pattern) -> T | None:
        open_fields = tuple(field is _ANY for field in pattern)
        if open_fields not in self._indexes:
            self._indexes[open_fields] = {}
            for call in self.calls:
                self._file(call, open_fields)
        turns = self._indexes[open_fields].get(pattern)
        while turns:
            queue = turns[-1][1]
            while queue:
                # A call that was taken through another index is still listed in this one.
                if self.calls.pop(call := queue.popleft(), None):
                    return call
            turns.pop()
        return None

    def _file(self, call: T, open_fields: tuple[bool, ...]) -> None:
        identity, turn = self.calls[call]
        fields = zip(identity, open_fields, strict=True)
        pattern: Any = tuple(_ANY if is_open else field for field, is_open in fields)
        turns = self._indexes[open_fields].setdefault(pattern, [])
        if not turns or turns[-1][0] != turn:
            turns.append((turn, deque()))
        turns[-1][1].append(call)
