"""Which result answers which call, for tools and models alike.

A result goes to a waiting call with its agent, id and name. Failing that, it goes to another
agent's call with its id, or to one of its own agent's where either of the two has no id.

Where several calls fit, those of the latest turn come first, oldest first. So parallel calls are
answered in order, and an abandoned call does not take its retry's result.
"""

from heapq import heappop, heappush
from typing import Any, Generic, TypeVar

T = TypeVar("T")

Identity = tuple[str, str | None, str | None]  # An event's agent, call id and name.
_Pattern = tuple[Any, Any, Any]  # An identity in which `_ANY` may stand for a field.
_OpenFields = tuple[bool, bool, bool]
_Index = dict[_Pattern, list[tuple[int, int, T]]]  # Each list is a heap, with the best call first.
_ANY = ...


class Waiting(Generic[T]):
    """The calls that have no result yet, indexed so that no result has to look through them all."""

    def __init__(self) -> None:
        self.calls: dict[T, tuple[Identity, int]] = {}
        # There is an index for each set of fields that a search has left open.
        self._indexes: dict[_OpenFields, _Index[T]] = {}
        self._filed = 0

    def add(self, call: T, identity: Identity, turn: int) -> None:
        if not self.calls:
            self._indexes.clear()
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
        for its_agent, its_id in [(agent, call_id), *looser]:
            for its_name in (name, None) if name else (_ANY,):
                if (call := self._take_match(its_agent, its_id, its_name)) is not None:
                    return call
        return None

    def _take_match(self, agent: Any, call_id: Any, name: Any) -> T | None:
        open_fields = agent is _ANY, call_id is _ANY, name is _ANY
        if open_fields not in self._indexes:
            self._indexes[open_fields] = {}
            for call in self.calls:
                self._file(call, open_fields)
        index, pattern = self._indexes[open_fields], (agent, call_id, name)
        while pattern in index:
            _, _, call = heappop(index[pattern])
            if not index[pattern]:
                del index[pattern]
            # A call that was taken through another index is still listed in this one.
            if self.calls.pop(call, None):
                return call
        return None

    def _file(self, call: T, open_fields: _OpenFields) -> None:
        (agent, call_id, name), turn = self.calls[call]
        any_agent, any_id, any_name = open_fields
        pattern = (
            _ANY if any_agent else agent,
            _ANY if any_id else call_id,
            _ANY if any_name else name,
        )
        self._filed += 1
        heappush(self._indexes[open_fields].setdefault(pattern, []), (-turn, self._filed, call))
