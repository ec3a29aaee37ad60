"""Write the invented sessions in sessions/events.jsonl: three agents over two weeks.

The story: from 7 December the support agent's ledger times out, just as a harmless new build
goes out. The research agent learns to stop repeating itself.
Run `python3 examples/make_sessions.py > examples/sessions/events.jsonl`.
"""

import json
import random
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from typing import Any

FIRST_DAY = datetime(2026, 12, 1, tzinfo=timezone.utc)
MODELS = {"support-bot": "demo-small", "research-bot": "demo-large", "ops-bot": "demo-local"}
INCIDENT_DAY = 6
ERRORS = ["TimeoutError: no answer in 5 s", "ConnectionError: connection reset", "HTTP 503"]
# By agent: the goal, the steps (tool, input, output) and the answer. "#" becomes a number.
TASKS: dict[str, list[tuple[str, list[tuple[str, Any, Any]], str]]] = {
    "support-bot": [
        (
            "Order # arrived broken. Can I have a refund?",
            [
                ("lookup_order", {"order": "#"}, {"state": "delivered", "total": 42.5}),
                ("check_policy", {"topic": "damaged goods"}, "Full refund within 30 days."),
                ("issue_refund", {"order": "#", "amount": 42.5}, {"refunded": 42.5}),
                ("ledger", {"order": "#", "credit": 42.5}, "posted"),
            ],
            "Sorry about that. I have refunded 42.50; it should reach your card in three days.",
        ),
        (
            "Where is order #?",
            [
                ("lookup_order", {"order": "#"}, {"state": "shipped", "parcel": "P-#"}),
                ("track_parcel", {"parcel": "P-#"}, {"at": "local depot", "eta": "Tuesday"}),
            ],
            "It is at your local depot and should arrive on Tuesday.",
        ),
    ],
    "research-bot": [
        (
            "Summarise what report # says about tidal power.",
            [
                ("search", {"query": "tidal power report #"}, {"hits": ["report-#.pdf"]}),
                ("fetch_page", {"page": "report-#.pdf"}, "Output rose 12%; upkeep costs fell."),
                ("save_note", {"title": "Tidal power"}, "saved"),
            ],
            "Report # finds that output rose 12% while the cost of upkeep fell.",
        )
    ],
    "ops-bot": [
        (
            "Alert #: the disk on the build server is 95% full.",
            [
                ("run_command", {"command": "du -sh /var/cache/builds"}, "412G"),
                ("clear_cache", {"older_than": "14d"}, {"freed_gb": 310}),
            ],
            "I cleared 310 GB of old build caches. The disk is now 38% full.",
        )
    ],
}


class Run:
    def __init__(self, rng: random.Random, day: int, agent: str, number: int) -> None:
        self.rng, self.day, self.agent, self.number = rng, day, agent, number
        self.clock = FIRST_DAY + timedelta(days=day, hours=rng.uniform(7, 19))
        self.environment = "staging" if rng.random() < 0.3 else "production"

    def event(self, kind: str, after: float = 0.002, by: str = "", **fields: Any) -> str:
        self.clock += timedelta(seconds=after)
        line = {
            "timestamp": self.clock.strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "session_id": f"{self.agent[:-4]}-{self.number}",
            "agent_id": by or self.agent,
            "type": kind,
            "environment": self.environment,
        }
        return json.dumps(line | fields).replace("#", str(self.number))

    def think(self, messages: list[dict[str, str]], reply: str) -> Iterator[str]:
        model, rng = MODELS[self.agent], self.rng
        used = {"input_tokens": rng.randint(600, 2400), "output_tokens": rng.randint(20, 220)}
        cost = {"cost_usd": round(sum(used.values()) * 4e-6, 5)} if model == "demo-large" else {}
        yield self.event("model_request", model=model, messages=messages)
        took = rng.lognormvariate(0.4 if model == "demo-large" else -0.3, 0.4)
        yield self.event("model_response", took, model=model, content=reply, **used, **cost)

    def is_locked(self, tool: str) -> bool:
        return tool == "ledger" and self.day >= INCIDENT_DAY

    def call(self, by: str, tool: str, given: Any, output: Any, fails: bool) -> Iterator[str]:
        ids = {"tool_name": tool, "tool_call_id": f"{self.rng.getrandbits(24):06x}"}
        locked = f"lock timeout on row {self.rng.randint(1000, 99999)}"
        error = locked if self.is_locked(tool) else self.rng.choice(ERRORS)
        result = {"error": error} if fails else {"output": output}
        yield self.event("tool_use", by=by, **ids, input=given)
        took = self.rng.lognormvariate(0.5 if fails else -1.8, 0.5)
        yield self.event("tool_result", took, by, **ids, **result)

    def lines(self) -> Iterator[str]:
        rng, delegates = self.rng, self.agent == "research-bot"
        goal, steps, answer = rng.choice(TASKS[self.agent])
        about = {"build": 411 + (self.day >= INCIDENT_DAY), "region": rng.choice(["eu", "us"])}
        yield self.event("agent_start", goal=goal, **about)
        yield from self.think([{"role": "user", "content": goal}], "Let me look into that.")
        worked = True
        for tool, given, output in steps:
            by = "reader" if delegates and tool == "fetch_page" else ""
            if by:
                yield self.event("agent_start", by=by, goal="Read report #", parent_id=self.agent)
            for _ in range(rng.randint(1, 4) if tool == "search" and self.day < 8 else 1):
                for _ in range(2):
                    worked = rng.random() > (0.95 if self.is_locked(tool) else 0.05)
                    yield from self.call(by, tool, given, output, not worked)
                    if worked:
                        break
            if by:
                yield self.event("agent_end", by=by, outcome="success" if worked else "failed")
            if not worked:
                break
        if rng.random() > 0.03:  # The rest crash without a word.
            yield from self.think([], answer if worked else "I could not finish that. Sorry.")
            yield self.event("agent_end", outcome="success" if worked else "failed")


if __name__ == "__main__":
    seeded, count = random.Random(11), 1000
    for each_day in range(14):
        for name, runs in (("support-bot", 4), ("research-bot", 3), ("ops-bot", 2)):
            for _ in range(runs):
                count += 1
                print(*Run(seeded, each_day, name, count).lines(), sep="\n")
