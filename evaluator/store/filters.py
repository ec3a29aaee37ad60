"""The one filter that the commands, the API and the pages share, and the table of its fields.

To add a field, give it an attribute and a row here, and its SQL in `conditions`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from . import filter_values as values
from .filter_values import FilterError, LabelTest, ScoreRange

__all__ = ["FIELDS", "STATUSES", "Field", "Filter", "FilterError", "ScoreRange", "read"]

STATUSES = ("done", "error", "timeout")


@dataclass(frozen=True)
class Filter:
    """Any name within a field matches, and all fields apply. Every `until` is exclusive."""

    org: str

    # These ask about the session.
    session_ids: Sequence[str] = ()
    started_from: int | None = None
    started_until: int | None = None
    root_agents: Sequence[str] = ()
    session_environments: Sequence[str] = ()
    metadata: Mapping[str, Sequence[str]] = field(default_factory=dict)
    errors: Sequence[str] = ()  # The labels of groups of errors.
    models: Sequence[str] = ()
    id_part: str = ""  # The pages look for this where no session has the id that was typed.
    labels: Mapping[str, Sequence[LabelTest]] = field(default_factory=dict)
    text: str = ""
    keys: Sequence[int] | None = None  # The sessions that a search for `text` found.

    # These ask about a result. In a list of sessions, that is the latest.
    statuses: Sequence[str] = ()
    versions: Sequence[str] = ()
    scores: Sequence[ScoreRange] = ()
    current_scores: bool = False  # Otherwise a session keeps its last scores through a failure.
    incomplete: bool = False
    scored_from: int | None = None
    scored_until: int | None = None
    latest: bool = False

    # These ask about the listed row itself, as /v1 does.
    agent_ids: Sequence[str] = ()
    environments: Sequence[str] = ()
    since: int | None = None
    until: int | None = None
    event_types: Sequence[str] = ()
    errored: bool = False

    def given(self) -> list[str]:
        """The attributes that narrow it."""
        blank = vars(Filter(self.org))
        return [
            name
            for name, value in vars(self).items()
            if value != blank[name] and (value or blank[name] is None)
        ]


class Field(NamedTuple):
    """One way to set an attribute of `Filter`. It is offered wherever it has a name."""

    attribute: str
    parse: Callable[[Sequence[str], str], Any]
    flag: str = ""
    api: str = ""
    page: str = ""
    label: str = ""
    metavar: str = ""  # A flag without one is a switch.
    help: str = ""
    permission: str = ""


_EVENTS, _RESULTS = "events:read", "evaluations:read"
_statuses = partial(values.parse_choices, allowed=STATUSES)

# Of two rows for one attribute, the later wins.
# fmt: off
FIELDS = (
    # attribute, parser, flag, API parameter, page parameter
    # label, metavar, help, permission
    Field("started_from", values.parse_since, "--since", "", "since",
          "Time", "SPAN", "the session started within 15m, 24h, 7d and so on, or all"),
    Field("started_from", values.parse_start, "--from", "started_from", "from",
          "From (UTC)", "TIME", "RFC 3339 or a date; beats --since"),
    Field("started_until", values.parse_end, "--to", "started_to", "to",
          "To (UTC)", "TIME", "inclusive"),
    Field("root_agents", values.parse_names, "--agent-id", "root_agent_id", "agent",
          "Agent", "ID", "the session's root agent"),
    Field("session_environments", values.parse_names, "--env", "session_environment", "env",
          "Environment", "NAME", "the session's environment"),
    Field("metadata", values.parse_metadata, "--meta", "meta", "meta",
          "Metadata", "NAME=VALUE", "repeat it for more names, or other values", _EVENTS),
    Field("text", values.parse_text, "--text", "text", "text",
          "Text", "WORDS", "in messages, tool calls or errors, in any letter case", _EVENTS),
    Field("errors", values.parse_whole_names, "--error", "error", "error",
          "Error", "'NAME: GROUP'", "a call failed so, as the Metrics page spells it", _EVENTS),
    Field("models", values.parse_names, "--model", "model", "model",
          "Model", "NAME", "the session called it", _EVENTS),
    Field("labels", values.parse_labels, "--label", "label", "label",
          "Label", "NAME[=VALUE]", "someone gave it; VALUE is pass, fail or MIN..MAX", _RESULTS),
    Field("session_ids", values.parse_names, "--session-id", "session_id", "id",
          "Session id", "ID"),
    Field("statuses", _statuses, "--status", "status", "status",
          "Status", "STATUS", ", ".join(STATUSES), _RESULTS),
    Field("versions", values.parse_names, "--evaluator-version", "evaluator_version", "version",
          "Evaluator version", "VERSION", "it gave the result", _RESULTS),
    Field("incomplete", values.parse_switch, "--incomplete", "incomplete", "incomplete",
          "Scorers", "", "a scorer failed", _RESULTS),
    Field("scores", values.parse_scores, "--score", "score_filters", "score",
          "Score range", "KEY:MIN..MAX", "either bound is optional", _RESULTS),
    Field("current_scores", values.parse_switch, page="current", label="Older scores"),
    Field("scored_from", values.parse_since, "--scored-since", "", "scored_since",
          "Scored", "SPAN", "the result landed within this span", _RESULTS),
    Field("scored_from", values.parse_start, "--scored-from", "scored_from", "scored_from",
          "Scored from (UTC)", "TIME", "beats --scored-since", _RESULTS),
    Field("scored_until", values.parse_end, "--scored-to", "scored_to", "scored_to",
          "Scored to (UTC)", "TIME", "inclusive", _RESULTS),
    Field("latest", values.parse_switch, api="latest_per_session"),
    Field("agent_ids", values.parse_names, api="agent_id"),
    Field("environments", values.parse_names, api="environment"),
    Field("since", values.parse_start, api="ts_from"),
    Field("until", values.parse_start, api="ts_to"),
    Field("event_types", values.parse_names, api="event_type"),
    Field("errored", values.parse_switch, api="errored"),
)
# fmt: on


def read(org: str, given: Iterable[tuple[Field, str, Sequence[str]]]) -> Filter:
    """`given` has each field that was used, with the name that it went by and its values."""
    parsed = {}
    for it, name, texts in given:
        values.require_value(name, texts)
        parsed[it.attribute] = it.parse(texts, name)
    return Filter(org, **parsed)
