"""What a session was asked, and whose words are its own conversation."""

from collections.abc import Sequence

from ..wire import AgentEvent
from .conversation import Message, each_message
from .fields import string
from .lifecycle import Ending, agent_of

Parents = dict[str, str | None]


def goal_of(events: Sequence[AgentEvent], root: str, ending: Ending[AgentEvent]) -> str | None:
    """The root agent's goal, else the first thing that the user said."""
    stated = string(ending.start.payload, "goal") if ending.start else None
    # LangGraph's adapter gives a dump of the graph's state as the goal.
    if stated and not stated.startswith("{'messages':"):
        return stated
    parents, messages = parents_of(events, root, ending), []
    for message in each_message(events, root):
        if message.role == "user" and message.agent_id not in parents:
            return message.text  # Nothing later can change this, so the rest is not read.
        messages.append(message)
    own = own_messages(messages, parents)
    return next((it.text for it in own if it.role == "user"), stated)


def parents_of(events: Sequence[AgentEvent], root: str, ending: Ending[AgentEvent]) -> Parents:
    """Each sub-agent's parent."""
    parents = {
        agent_of(event, root): string(event.payload, "parent_id")
        for event in events
        if event.event_type == "agent_start" and event.payload.get("parent_id")
    }
    return {agent: it for agent, it in parents.items() if agent not in (ending.root or "", root)}


def own_messages(messages: list[Message], parents: Parents) -> list[Message]:
    """Leave out the sub-agents' messages, unless the root only wraps one agent."""
    speakers = {message.agent_id for message in messages}
    own = speakers - parents.keys()
    if not own:
        outermost = {agent for agent in speakers if parents[agent] not in speakers}
        own = outermost if len(outermost) == 1 else own
    return [message for message in messages if message.agent_id in own]
