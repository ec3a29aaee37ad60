"""Which session a trace belongs to, and the session that some traces make.

Neither function raises. The store calls them for many senders' traces in one transaction, and
would try a trace that failed again before all others, for ever.
"""

import logging

from ...text import clip_bytes, shorten
from ...trace.events import Bundle, Header
from ...trace.lifecycle import LIFECYCLE_TYPES, follow, step_of
from ...trace.spans import Span
from ..event_lines import DEFAULT_ENVIRONMENT, MAX_ID_BYTES
from .attributes import identifier
from .conventions import AGENT, MODEL, NAMES, TOOL
from .narrator import Narrator
from .runs import clip_name, service_of
from .timeline import Timeline
from .tree import nodes_of
from .twins import join_twins

log = logging.getLogger(__name__)


def session_of(spans: list[Span]) -> str | None:
    """The session of one trace's spans so far. None if there is no model, tool or agent in it."""
    try:
        nodes = nodes_of(spans)
        if not any(node.kind in (MODEL, TOOL, AGENT) for node in nodes):
            return None
        places = [node.fields for node in sorted(nodes, key=lambda node: node.depth)]
        root = nodes[0].span
    except Exception:  # Reading its session will fail in the same way, and say so.
        spans = sorted(spans, key=_in_time)
        places, root = [span.attributes for span in spans], spans[0]
    ids = (identifier(fields, NAMES.session) for fields in (*places, root.resource))
    return clip_bytes(next(filter(None, ids), root.trace_id), MAX_ID_BYTES)


def read_session(session_id: str, spans: list[Span]) -> Bundle:
    """The session that all the spans of its traces make, in whatever order. There must be one."""
    try:
        return _bundle(session_id, *_narrated(spans))
    except Exception as error:
        log.exception("the spans of the session %r could not be read", session_id)
        cause = shorten(repr(error), 200)
    traces: dict[str, list[Span]] = {}
    for span in sorted(spans, key=_in_time):
        traces.setdefault(span.trace_id, []).append(span)
    unread = [trace for trace in traces.values() if not _is_readable(trace)]
    left_out = {trace[0].trace_id for trace in unread}
    rest = [span for span in spans if span.trace_id not in left_out]
    if unread and rest and _is_readable(rest):
        first, root, timeline = _narrated(rest)
    else:
        unread = list(traces.values())
        first, root, timeline = unread[0][0], service_of(unread[0][0]), Timeline()
    for trace in unread:  # They come last, so that no other turn gives the session its outcome.
        what = f"the trace {trace[0].trace_id}, on which the reader failed with {cause}"
        timeline.add(trace[0].start, root, "agent_start", {"unread": [what]})
        timeline.add(max(span.end for span in trace), root, "agent_end", {"outcome": "unknown"})
    return _bundle(session_id, first, root, timeline)


def _in_time(span: Span) -> tuple[int, str, str]:
    return span.start, span.trace_id, span.span_id


def _is_readable(spans: list[Span]) -> bool:
    try:
        _bundle("", *_narrated(spans))
    except Exception:
        return False
    return True


def _narrated(spans: list[Span]) -> tuple[Span, str, Timeline]:
    """The first root, the name of the root agent, and the events."""
    nodes = nodes_of(spans)
    join_twins(nodes)
    narrator = Narrator(nodes)
    return nodes[0].span, narrator.root, narrator.tell()


def _bundle(session_id: str, first: Span, root: str, timeline: Timeline) -> Bundle:
    environment = clip_name(identifier(first.resource, NAMES.environment) or DEFAULT_ENVIRONMENT)
    events = timeline.events(session_id, environment)
    steps = (
        (event.ts, event.agent_id, step_of(event.type, event.payload))
        for event in events
        if event.type in LIFECYCLE_TYPES
    )
    header = Header(session_id, root, environment, events[0].ts, follow(steps, int).end)
    return Bundle(f"trace {first.trace_id}", header, events, form="OpenTelemetry spans")
