"""Which session a trace belongs to, and the session that some traces make."""

from ...text import clip_bytes
from ...trace.events import Bundle, Header
from ...trace.lifecycle import LIFECYCLE_TYPES, follow, step_of
from ...trace.spans import Span
from ..event_lines import DEFAULT_ENVIRONMENT, MAX_ID_BYTES
from .attributes import label
from .conventions import AGENT, MODEL, NAMES, TOOL
from .narrator import Narrator
from .runs import fit
from .tree import nodes_of
from .twins import join_twins

_ENVIRONMENT = ("deployment.environment.name", "deployment.environment")


def session_of(spans: list[Span]) -> str | None:
    """The session of one trace's spans so far. None if there is no model, tool or agent in it."""
    nodes = nodes_of(spans)
    if not any(node.kind in (MODEL, TOOL, AGENT) for node in nodes):
        return None
    outermost = sorted(nodes, key=lambda node: node.depth)
    ids = (label(node.fields, NAMES.session) for node in outermost)
    root = nodes[0].span
    found = next(filter(None, ids), None) or label(root.resource, NAMES.session)
    return clip_bytes(found or root.trace_id, MAX_ID_BYTES)


def read_session(session_id: str, spans: list[Span]) -> Bundle:
    """The session that all the spans of its traces make, in whatever order. There must be one."""
    nodes = nodes_of(spans)
    join_twins(nodes)
    narrator = Narrator(nodes)
    environment = fit(label(nodes[0].span.resource, _ENVIRONMENT) or DEFAULT_ENVIRONMENT)
    events = narrator.tell().events(session_id, environment)
    ended_at = follow(
        (
            (event.ts, event.agent_id, step_of(event.type, event.payload))
            for event in events
            if event.type in LIFECYCLE_TYPES
        ),
        int,
    ).end
    header = Header(session_id, narrator.root, environment, events[0].ts, ended_at)
    return Bundle(f"trace {nodes[0].span.trace_id}", header, events, form="OpenTelemetry spans")
