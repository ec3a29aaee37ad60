"""Several spans often report one call. One of them keeps its kind, and the rest are its twins."""

from collections import deque

from .attributes import captured, identifier
from .conventions import AGENT, ASIDE, MODEL, NAMES, OTHER, STEP, TOOL, TWIN
from .tree import Node

# A model span is compared with only this many earlier calls, which keeps the cost linear.
_LOOK_BACK = 64


def join_twins(nodes: list[Node]) -> None:
    _join_tools(nodes)
    wrappers = _wrappers(nodes)
    _join_siblings([node for node in nodes if node.kind == MODEL and node not in wrappers])
    _join_wrappers(nodes, wrappers)


def _join(call: Node, twin: Node) -> None:
    call.twins.append(twin)
    twin.kind = TWIN


def _join_tools(nodes: list[Node]) -> None:
    """A tool's span may hold more for the same call: a second instrumentor's, or its stages."""
    within: dict[Node | None, Node | None] = {None: None}
    for node in nodes:
        outer = within[node.parent]
        if outer and _is_same_tool_call(outer, node):
            _join(outer, node)
        within[node] = node if node.kind == TOOL else None if node.kind == AGENT else outer


def _is_same_tool_call(outer: Node, inner: Node) -> bool:
    if inner.kind == OTHER and inner.parent is outer:
        # Claude Code marks a failure only on the stage in which the tool ran or was refused.
        call_id = identifier(inner.fields, NAMES.call_id)
        return call_id is not None and call_id == identifier(outer.fields, NAMES.call_id)
    if inner.kind != TOOL:
        return False
    names = {identifier(node.fields, NAMES.tool) or node.span.name for node in (outer, inner)}
    ids = {identifier(node.fields, NAMES.call_id) for node in (outer, inner)} - {None}
    return len(names) == 1 and len(ids) < 2


def _passes_up(node: Node) -> bool:
    """Whether a model call in this span may be the one that a span around it reports."""
    return node.kind not in (TOOL, AGENT, ASIDE)


def _wrappers(nodes: list[Node]) -> set[Node]:
    holders: set[Node | None] = set()
    for node in reversed(nodes):
        if _passes_up(node) and (node.kind == MODEL or node in holders):
            holders.add(node.parent)
    return {node for node in holders if node and node.kind == MODEL}


def _join_siblings(calls: list[Node]) -> None:
    """Two instrumentors that do not know of each other report a call side by side."""
    running: deque[Node] = deque(maxlen=_LOOK_BACK)
    for node in sorted(calls, key=lambda node: (node.span.start, -node.span.end)):
        while running and running[0].span.end <= node.span.start:
            running.popleft()
        if call := next((call for call in running if _is_same_model_call(call, node)), None):
            _join(call, node)
        else:
            running.append(node)


def _is_same_model_call(outer: Node, inner: Node) -> bool:
    if inner.span.start >= outer.span.end or len(outer.twins) >= _LOOK_BACK:
        return False
    ids = [identifier(node.fields, NAMES.response_id) for node in (outer, inner)]
    if all(ids):
        return ids[0] == ids[1]
    return (
        inner.span.end <= outer.span.end
        and (inner.span.error is None) == (outer.span.error is None)
        and all(node.span.scope != inner.span.scope for node in (outer, *outer.twins))
        and all(
            captured(outer.fields, names) == captured(inner.fields, names)
            for names in (NAMES.input_tokens, NAMES.output_tokens)
        )
    )


def _join_wrappers(nodes: list[Node], wrappers: set[Node]) -> None:
    """A model span around one call is its twin. Around several, it only adds them up."""
    held: dict[Node | None, list[Node]] = {}  # Two are enough to know that there are several.
    for node in reversed(nodes):
        calls = held.pop(node, [])
        if node in wrappers and len(calls) == 1:
            _join(calls[0], node)
        elif node in wrappers:
            node.kind = STEP
        elif node.kind == MODEL:
            calls = [node]
        if calls and _passes_up(node):
            held[node.parent] = (held.get(node.parent, []) + calls)[:2]
