"""Which agent each span belongs to.

A sub-agent works for another: within a tool or an aside, or before its caller speaks again. Any
other agent, such as one that was handed the conversation, speaks to the user as the root does.
"""

from dataclasses import dataclass

from ...text import clip_bytes
from ...trace.spans import Span
from ..event_lines import MAX_NAME_BYTES
from .attributes import identifier
from .conventions import AGENT, ASIDE, MODEL, NAMES, TOOL
from .tree import Node, end_of

_UNNAMED = "agent"


@dataclass(slots=True, eq=False)
class Run:
    """One agent's work within a span. What a tool asks of a model is a run in the tool's name."""

    name: str
    node: Node
    caller: "Run | None" = None
    is_named: bool = False
    is_sub_agent: bool = False
    has_calls: bool = False
    last_request: int = -1


def runs_of(nodes: list[Node]) -> tuple[str, dict[Node, Run], list[Run]]:
    """The root agent's name, each span's run, and the runs of sub-agents that made calls."""
    owners: dict[Node, Run] = {}
    within: dict[Node, Run] = {}
    runs: list[Run] = []
    for node in nodes:
        if node.parent:
            run = within[node.parent]
        else:
            runs.append(run := Run("", node))
        name = _agent_named_by(node)
        # Spans within a tool inherit the name of the agent that called it.
        inherited = run.caller.name if run.caller and not run.is_named else None
        if name and name != inherited and (name != run.name or not run.is_named):
            runs.append(run := Run(name, node, run, True, run.is_sub_agent))
        owners[node] = within[node] = run
        run.has_calls |= node.kind in (MODEL, TOOL)
        if node.kind == MODEL:
            run.last_request = max(run.last_request, node.span.start)
        elif node.kind in (TOOL, ASIDE) and node.children:
            name = clip_name(identifier(node.fields, NAMES.tool) or node.span.name or _UNNAMED)
            within[node] = Run(name, node, run, is_sub_agent=True)
            runs.append(within[node])
    for run in runs:
        if caller := run.caller:
            returns = caller.is_named and caller.last_request >= end_of(run.node.span)
            run.is_sub_agent |= returns or caller.is_sub_agent
            if caller.caller and caller.is_sub_agent and not caller.has_calls:
                run.caller = caller.caller
    names = (run.name for run in runs if run.name and not run.is_sub_agent)
    root = next(names, None) or service_of(nodes[0].span)
    for run in runs:
        if not run.name or (run.is_sub_agent and not run.has_calls):
            run.name = run.caller.name if run.caller else root
    return root, owners, [run for run in runs if run.is_sub_agent and run.has_calls]


def service_of(span: Span) -> str:
    return clip_name(identifier(span.resource, ("service.name",)) or _UNNAMED)


def _agent_named_by(node: Node) -> str:
    name = identifier(node.fields, NAMES.agent)
    if not name and node.kind == AGENT and node.span.name.endswith(NAMES.agent_suffixes):
        name = node.span.name.rpartition(".")[0]
    return clip_name(name) if name else ""


def clip_name(name: str) -> str:
    return clip_bytes(name, MAX_NAME_BYTES)
