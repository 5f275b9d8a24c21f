"""Making the agent for a seat: its model, its tools, and what it must know of its peers' files."""

from dataclasses import dataclass, replace
from functools import partial

from lca_core.agent.conversation import Conversation
from lca_core.agent.loop import Agent
from lca_core.agent.toolbox import Toolbox
from lca_core.config.schema import Target
from lca_core.workflows.hiring import Post, hire, share_grounding
from lca_core.workflows.relay import Relay
from lca_core.workflows.teams.limits import Account
from lca_core.workflows.teams.spec import Member
from lca_core.workflows.teams.state import Run, Seat


def agent_for(chat: Agent, run: Run, seat: Seat, relay: Relay) -> Agent:
    if not (journal := run.journal(seat)).stored:
        journal.create()
    account = Account(run, seat, chat.conversation.tell)
    post = Post("team-agent", journal, relay, partial(_narrow, seat.member), account, partial(_Seen, run, seat))
    agent = hire(chat, post)
    if seat.member.model:
        # Not `pick`, since a file's routing rule must still come first.
        agent.conversation.choose("model", target_of(chat, seat.member.model).model_dump())
    share_grounding(chat, agent)
    return agent


def target_of(chat: Agent, model: str) -> Target:
    """A model without a provider is one of the chat's own."""
    router = chat.asker.panel.router
    route, target = router.settled(chat.executor.toolbox().mode.kind), router.providers().target(model)
    provider = target.provider or (route and route.target.provider) or router.providers().main
    return Target(provider=provider, model=target.model)


def _narrow(member: Member, toolbox: Toolbox) -> Toolbox:
    settings = toolbox.settings
    if member.max_tokens:
        settings = settings.model_copy(update={"max_tokens": member.max_tokens})
    return replace(toolbox, tools=[tool for tool in toolbox.tools if tool.name in member.tools], settings=settings)


@dataclass(frozen=True, slots=True)
class _Seen:
    """A file that was written by an agent which this one did not wait for must be read before it is replaced."""

    run: Run
    seat: Seat
    own: Conversation

    def seen(self, path: str) -> str | None:
        name = path.removeprefix(f"{self.run.root}/")
        writers = {peer.node.id for peer in self.run.seats if peer is not self.seat and name in peer.files}
        by_a_peer = writers and not writers <= self.run.graph().ancestors(self.seat.node.id)
        return self.own.seen(path) or ("unseen" if by_a_peer else None)

    def note_seen(self, path: str, digest: str) -> None:
        self.own.note_seen(path, digest)
