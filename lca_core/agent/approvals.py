"""Who decides whether a change may happen: a person, or something that a person has set."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lca_core.agent.conversation import Conversation
from lca_core.agent.toolbox import Toolbox
from lca_core.protocol.editor import Approval, Decision, Editor
from lca_core.protocol.events import Notice
from lca_core.tools.tool import Grant, GrantScope


@dataclass(frozen=True, slots=True)
class Cover:
    """What may spare a person the question. Each field is as in `Action`."""

    allowed: bool = False
    confined: bool = True
    grant: Grant | None = None
    shortfalls: tuple[str, ...] = ()


@dataclass(eq=False, slots=True)
class Approvals:
    editor: Editor
    conversation: Conversation
    _granted: set[Grant | None] = field(default_factory=set)
    _mentioned: set[str] = field(default_factory=set)

    def for_helper(self, editor: Editor, conversation: Conversation) -> "Approvals":
        """What has been approved for the chat holds for every agent in it."""
        return replace(self, editor=editor, conversation=conversation)

    def reviews_together(self, toolbox: Toolbox) -> bool:
        """Whether a person will be asked about edits, in an editor that can show several at once."""
        unasked = toolbox.settings.auto_approve or toolbox.vouched or Grant(GrantScope.EDITS) in self._granted
        return self.editor.reviews_together and (toolbox.asks or self.conversation.tripwire.tripped or not unasked)

    async def decide(self, approval: Approval, cover: Cover, toolbox: Toolbox, joined: Sequence[str]) -> Decision:
        """`joined` are the other calls that this decision covers."""
        decision = await self._decide(approval, cover, toolbox)
        for call in joined:
            self._recorded(replace(approval, id=call), replace(decision, always=False))
        return decision

    async def _decide(self, approval: Approval, cover: Cover, toolbox: Toolbox) -> Decision:
        if toolbox.asks:
            return await self.ask_person(replace(approval, inline=toolbox.review == "inline"))
        by = "autoApprove" * toolbox.settings.auto_approve or "commands.allow" * cover.allowed
        by = by or toolbox.vouched * cover.confined
        by = by or "an earlier approval for this chat" * (cover.grant in self._granted)
        if by and not approval.danger and not self.conversation.tripwire.tripped:
            self._mention(approval.notes if approval.kind == "command" else (), cover)
            return self._recorded(approval, Decision(True, by=by))
        if self.conversation.tripwire.tripped:
            approval = replace(approval, notes=(*approval.notes, "This turn has met a possible prompt injection."))
        elif not approval.danger:
            approval = replace(approval, always=cover.grant.scope.value if cover.grant else "")
        decision = await self.ask_person(approval)
        if decision.approved and decision.always and approval.always:
            self._granted.add(cover.grant)
        return decision

    async def ask_person(self, approval: Approval) -> Decision:
        return self._recorded(approval, await self.editor.approve(approval))

    def _recorded(self, approval: Approval, decision: Decision) -> Decision:
        facts = {"approved": decision.approved, "by": decision.by, "reason": decision.reason}
        facts |= {"revised": True} if decision.revision else {}
        always = decision.always and bool(approval.always)
        self.conversation.audit("decision", call=approval.id, about=approval.title, always=always, **facts)
        return decision

    def _mention(self, notes: tuple[str, ...], cover: Cover) -> None:
        """What an approval would have said about how a command runs is still said once."""
        for note in set(notes) - self._mentioned:
            self._mentioned.add(note)
            self.conversation.tell(Notice("warning", note, "`lca doctor` says more." * (note in cover.shortfalls)))
