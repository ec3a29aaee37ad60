"""Spans as trees, one for each turn. The shape depends only on which spans there are."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ...trace.spans import Attributes, Span
from .attributes import fields_of, kind_of
from .conventions import MODEL, OTHER


@dataclass(slots=True, eq=False)
class Node:
    """A span in its place. `fields` is from `fields_of`, and `twins` report the same call."""

    span: Span
    fields: Attributes
    kind: str
    parent: "Node | None" = None
    children: list["Node"] = field(default_factory=list)
    twins: list["Node"] = field(default_factory=list)
    depth: int = -1
    is_stand_in: bool = False  # A stand-in takes the place of a root that has not come.


def nodes_of(spans: Iterable[Span]) -> list[Node]:
    """Every span, parents before their children and siblings in order of time.

    A span whose parent is missing hangs on its trace's root, or on a stand-in for that.
    """
    nodes = {(it.trace_id, it.span_id): Node(it, fields_of(it), kind_of(it)) for it in spans}
    in_time = sorted(nodes.values(), key=_order)
    tops = [node for node in in_time if not node.span.parent_id]
    roots = {node.span.trace_id: node for node in reversed(tops)}
    for node in in_time:
        node.parent = nodes.get((node.span.trace_id, node.span.parent_id))
    _cut_cycles(in_time)
    for node in in_time:
        if (span := node.span).parent_id:
            if node.parent is None and span.trace_id not in roots:
                tops.append(roots.setdefault(span.trace_id, _stand_in(span)))
            node.parent = node.parent or roots[span.trace_id]
            node.parent.children.append(node)
    ordered = []
    stack = sorted(tops, key=_order, reverse=True)
    while stack:
        ordered.append(node := stack.pop())
        node.depth = node.parent.depth + 1 if node.parent else 0
        stack += reversed(node.children)
    return ordered


def end_of(span: Span) -> int:
    """A span's end, fit to compare with starts.

    Node rounds a start down to the millisecond and adds the exact duration, so a span may seem to
    end just after the next began.
    """
    return span.end if span.start % 1000 else span.end - span.end % 1000


def _order(node: Node) -> tuple[int, int, bool, str, str]:
    span = node.span
    return span.start, end_of(span), node.kind != MODEL, span.trace_id, span.span_id


def _cut_cycles(nodes: list[Node]) -> None:
    reached_from: dict[Node, Node] = {}
    for start in nodes:
        node: Node | None = start
        while node and node not in reached_from:
            reached_from[node] = start
            node = node.parent
        if node and reached_from[node] is start:
            node.parent = None


def _stand_in(child: Span) -> Node:
    span = Span(
        child.trace_id, "", "", "", child.start, child.start, None, {}, [], child.resource, ""
    )
    return Node(span, {}, OTHER, is_stand_in=True)
