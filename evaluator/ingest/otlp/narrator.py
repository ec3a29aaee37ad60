"""The events of a session's spans. Each trace is a turn, which the root agent starts and ends."""

from ...trace.fields import Payload
from .attributes import captured, parsed
from .conventions import AGENT, ANSWER, MODEL, NAMES, TOOL, TWIN
from .details import Leftovers, duration_of, ending_of, metadata_of
from .dialogue import Dialogue
from .runs import Run, runs_of
from .timeline import Draft, Timeline, moments
from .tree import Node


class Narrator:
    """Goes through the spans' starts and ends in order, and drafts the events of each."""

    def __init__(self, nodes: list[Node]) -> None:
        self._nodes = nodes
        self.root, self._runs, sub_agents = runs_of(nodes)
        self._sub_agents: dict[Node, list[Run]] = {}
        for run in sub_agents:
            self._sub_agents.setdefault(run.node, []).append(run)
        self._timeline = Timeline()
        self._leftovers = Leftovers()
        self._dialogue = Dialogue(self._timeline, self._leftovers)
        self._starts: dict[Node | Run, Draft] = {}
        self._resource: Payload = {}
        self._tops: dict[Node, Node] = {}
        # Several agents may lead one turn, and the last to end gives its outcome.
        self._last_agent: dict[Node, Node] = {}
        self._unfinished = 0  # This counts the turns under way whose roots have not come.
        for node in nodes:
            self._tops[node] = self._tops[node.parent] if node.parent else node

    def tell(self) -> Timeline:
        for node, is_start, at in moments(self._nodes):
            (self._start if is_start else self._end)(node, self._runs[node], at)
        self._dialogue.finish(is_open=any(node.is_stand_in for node in self._nodes))
        return self._timeline

    def _start(self, node: Node, run: Run, at: int) -> None:
        sub_agents = self._sub_agents.get(node, [])
        if not node.parent:
            self._unfinished += node.is_stand_in
            self._dialogue.start_turn()
            # Many turns may share one large resource, so it is given only as it changes.
            resource = {} if node.span.resource == self._resource else node.span.resource
            self._resource = node.span.resource
            metadata = resource | metadata_of(self._outer_spans(node))
            fields: Payload = {"goal": None, "metadata": metadata}
            self._starts[node] = self._timeline.add(at, self.root, "agent_start", fields)
        if run in sub_agents:
            self._start_sub_agent(run, at)
        if node.kind == MODEL:
            self._note_goal(node, run, self._dialogue.request(node, run, at))
        elif node.kind == TOOL:
            self._dialogue.use(node, run, at)
        elif node.kind == ANSWER:
            self._dialogue.final_answer(node, run)
        elif node.kind != TWIN and node.parent and run not in sub_agents:
            # A failure passes up through the spans around it, and is told where it began.
            is_passed_up = any(child.span.error is not None for child in node.children)
            fields = {"name": node.span.name, "duration_ms": duration_of(node)}
            ending = {} if is_passed_up else ending_of(node)
            self._timeline.add(at, run.name, "span", fields | ending | self._leftovers.of(node))
        for inner in sub_agents:
            if inner is not run:
                self._start_sub_agent(inner, at)

    def _end(self, node: Node, run: Run, at: int) -> None:
        sub_agents = self._sub_agents.get(node, [])
        for inner in sub_agents:
            if inner is not run:
                self._timeline.add(at, inner.name, "agent_end", _closing([node]))
        if node.kind == MODEL:
            self._dialogue.response(node, run, at)
        elif node.kind == TOOL:
            self._dialogue.result(node, run, at)
        if run in sub_agents:
            self._timeline.add(at, run.name, "agent_end", _closing([node]))
        elif run.node is node and node.parent and node.kind == AGENT and not run.is_sub_agent:
            self._last_agent[self._tops[node]] = node
        if node.is_stand_in:
            self._unfinished -= 1
        elif not node.parent:
            start = self._starts[node].fields
            start["goal"] = start["goal"] or _words(node, NAMES.input)
            if not self._unfinished:
                closing = _closing([node, self._last_agent.get(node, node)])
                self._timeline.add(at, self.root, "agent_end", closing)

    def _start_sub_agent(self, run: Run, at: int) -> None:
        fields: Payload = {"goal": None, "parent_id": run.caller.name if run.caller else self.root}
        if run.node.kind not in (MODEL, TOOL):
            fields |= self._leftovers.of(run.node)
        self._starts[run] = self._timeline.add(at, run.name, "agent_start", fields)

    def _note_goal(self, node: Node, run: Run, request: Draft) -> None:
        start = self._starts[run if run.is_sub_agent else self._tops[node]].fields
        said = request.fields["messages"] or ()
        asked = (message["content"] for message in said if message["role"] == "user")
        start["goal"] = start["goal"] or next(asked, None)

    def _outer_spans(self, root: Node) -> list[Node]:
        """A turn's root, and the spans within it that only wrap or start its agent."""
        outer = [root]
        while inner := next(filter(self._leads, outer[-1].children), None):
            outer.append(inner)
        return outer + root.children[:1] if root.is_stand_in and len(outer) == 1 else outer

    def _leads(self, node: Node) -> bool:
        run = self._runs[node]
        is_agent = node.kind == AGENT or (run.node is node and node.kind not in (MODEL, TOOL))
        return is_agent and not run.is_sub_agent


def _closing(nodes: list[Node]) -> Payload:
    """An agent's end. Some frameworks mark the agent's span as failed, and not the root."""
    for ending in map(ending_of, nodes):
        if "error" in ending:
            return {"outcome": "error", **ending}
        if ending.get("outcome") in ("paused", "cancelled"):
            return ending
    summaries = (_words(node, NAMES.output) for node in nodes)
    return {"outcome": "success", "summary": next(filter(None, summaries), None)}


def _words(node: Node, names: tuple[str, ...]) -> str | None:
    """An agent's own input or output, if it is text and not a dump of its state."""
    value = parsed(captured(node.fields, names)) if node.kind == AGENT else None
    return value if isinstance(value, str) and value else None
