"""A running summary of one session, the same in whatever order its events arrive."""

import json
from dataclasses import dataclass, field
from operator import attrgetter, itemgetter
from typing import Any

from ..jsontext import dumps
from .events import Event, Header
from .lifecycle import LIFECYCLE_TYPES, follow, step_of

by_time = attrgetter("ts")


@dataclass(slots=True)
class RunningSummary:
    """The store keeps these fields as JSON, so renaming one needs a migration."""

    count: int = 0
    size: int = 0
    last_ts: int | None = None
    earliest: list[Any] | None = None  # [ts, agent, environment]
    declared: list[Any] | None = None  # [agent, environment, started, ended] of a bundle
    steps: list[Any] = field(default_factory=list)  # [ts, agent, lifecycle step]
    agents: dict[str, int] = field(default_factory=dict)
    environments: dict[str, int] = field(default_factory=dict)

    @classmethod
    def from_json(cls, text: str) -> "RunningSummary":
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return dumps({name: getattr(self, name) for name in self.__dataclass_fields__})

    def restart(self, events: list[Event]) -> None:
        """Forget everything, and take in these events, sorted by time."""
        blank = RunningSummary()
        for name in self.__dataclass_fields__:
            setattr(self, name, getattr(blank, name))
        self.add(events)

    def add(self, events: list[Event]) -> None:
        """Take in new events, sorted by time."""
        if not events:
            return
        first, last = events[0], events[-1]
        if self.earliest is None or first.ts < self.earliest[0]:
            self.earliest = [first.ts, first.agent_id, first.environment]
        if self.last_ts is None or last.ts > self.last_ts:
            self.last_ts = last.ts
        agents, environments, size = self.agents, self.environments, 0
        for event in events:
            agents[event.agent_id] = agents.get(event.agent_id, 0) + 1
            environments[event.environment] = 1
            size += len(event.text)
            if event.type in LIFECYCLE_TYPES:
                self.steps.append((event.ts, event.agent_id, step_of(event.type, event.payload)))
        self.steps.sort(key=itemgetter(0))
        self.count += len(events)
        self.size += size

    def declare(self, header: Header) -> bool:
        """Take in what a bundle says of itself. Returns whether that is news."""
        _, agent, environment, started_at, ended_at = header
        before = self.declared
        if before:
            agent, environment, known_start, known_end = before
            started_at = min(known_start, started_at)
            ended_at = max((at for at in (known_end, ended_at) if at is not None), default=None)
        self.declared = [agent, environment, started_at, ended_at]
        self.agents.setdefault(agent, 0)
        self.environments[environment] = 1
        return self.declared != before

    def header(self, session_id: str) -> Header:
        ending = follow(self.steps, int)
        if self.declared is None:
            assert self.earliest
            started_at, agent, environment = self.earliest
            return Header(session_id, ending.root or agent, environment, started_at, ending.end)
        agent, environment, started_at, ended_at = self.declared
        if self.earliest:
            started_at = min(started_at, self.earliest[0])
        if ending.end is not None or not ending.accepts(ended_at, int):
            ended_at = ending.end
        return Header(session_id, agent, environment, started_at, ended_at)
