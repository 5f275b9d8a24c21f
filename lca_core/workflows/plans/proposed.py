"""The plan that a turn in Plan mode ends with. Unlike one that /plan makes, it is prose."""

from lca_core.agent.runtime import Runtime
from lca_core.protocol.events import TurnEnded
from lca_core.protocol.messages import AssistantMessage
from lca_core.workflows.plans import stored


def find_plan(runtime: Runtime) -> str:
    """Return the plan that the last turn has proposed, as the user may have edited it. Empty if there is none."""
    contents = runtime.conversation.contents
    if not contents.turns or stored.turn_of_plan(runtime) == contents.last_turn:
        return ""
    shown = contents.shown_events[contents.turns[-1].event_count :]
    ended = next((event for event in shown if isinstance(event, TurnEnded)), None)
    if not (ended and ended.offer):
        return ""
    replies = (message for message in reversed(contents.turn_messages) if isinstance(message, AssistantMessage))
    return next((reply.text for reply in replies if reply.text.strip()), "")
