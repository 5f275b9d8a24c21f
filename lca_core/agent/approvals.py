"""Who decides whether a change may happen: a person, or something that a person has set."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from lca_core.agent.conversation import Conversation
from lca_core.agent.toolset import Review, Toolset
from lca_core.protocol.editor import Approval, Approver, Decision
from lca_core.protocol.events import Notice
from lca_core.tools.tool import Action, Grant, GrantScope


class UserPrompter(Protocol):
    """The way to the person behind a chat."""

    @property
    def reviews_together(self) -> bool:
        """Whether they can be asked about several edits at once."""

    @property
    def takes_messages(self) -> bool:
        """Whether they can send a message while a turn runs."""

    async def approve(self, approval: Approval) -> Decision:
        """Ask them. Cancelling the call withdraws the question."""

    async def ask_for_text(self) -> str | None:
        """Get their answer to the question just shown, where they can send no message. None if nobody is there."""


@dataclass(eq=False, slots=True)
class Approvals:
    """Every decision is made, and written to the audit log, here."""

    prompter: UserPrompter
    conversation: Conversation
    _grants: set[Grant] = field(default_factory=set)
    _shown_notes: set[str] = field(default_factory=set)

    def for_agent(self, prompter: UserPrompter, conversation: Conversation) -> "Approvals":
        """Make a sub-agent's approvals. What has been granted for the chat holds for every agent in it."""
        return replace(self, prompter=prompter, conversation=conversation)

    def reviews_together(self, toolset: Toolset) -> bool:
        """Tell whether a person will be asked about edits, in an editor that can show several at once."""
        if not self.prompter.reviews_together:
            return False
        if toolset.always_asks or self.conversation.tripwire.tripped:
            return True
        return not (toolset.settings.auto_approve or toolset.preapproved_by or Grant(GrantScope.EDITS) in self._grants)

    async def decide(
        self, approval: Approval, toolset: Toolset, action: Action | None = None, joined_ids: Sequence[str] = ()
    ) -> Decision:
        """Decide by the user's rules where one applies, and else ask.

        No rule about one action can apply without `action`. `joined_ids` are other calls that the decision covers.
        """
        decision = await self._decide(approval, toolset, action)
        for call_id in joined_ids:
            self._audit(replace(approval, id=call_id), replace(decision, always=False))
        return decision

    async def ask_user(self, approval: Approval) -> Decision:
        """Ask a person, whatever the settings say."""
        decision = await self.prompter.approve(approval)
        self._audit(approval, decision)
        return decision

    async def _decide(self, approval: Approval, toolset: Toolset, action: Action | None) -> Decision:
        if toolset.always_asks:
            return await self.ask_user(replace(approval, inline=toolset.review is Review.INLINE))
        if self.conversation.tripwire.tripped:
            notes = (*approval.notes, "This turn has met a possible prompt injection.")
            return await self.ask_user(replace(approval, notes=notes))
        if approval.danger:
            return await self.ask_user(approval)
        approver = self._automatic_approver(toolset, action)
        if approver:
            if action and approval.kind == "command":
                self._show_notes_once(action)
            decision = Decision(True, by=approver)
            self._audit(approval, decision)
            return decision
        grant = action.grant if action else None
        decision = await self.ask_user(replace(approval, always=grant.scope.value if grant else ""))
        if grant and decision.approved and decision.always:
            self._grants.add(grant)
        return decision

    def _automatic_approver(self, toolset: Toolset, action: Action | None) -> Approver | None:
        if toolset.settings.auto_approve:
            return Approver.AUTO_APPROVE
        if not action:
            return toolset.preapproved_by
        if action.matches_allow_rule:
            return Approver.ALLOW_RULE
        if toolset.preapproved_by and action.confined:
            return toolset.preapproved_by
        if action.grant in self._grants:
            return Approver.GRANT
        return None

    def _show_notes_once(self, action: Action) -> None:
        """Say what an approval would have said about how a command runs."""
        for note in (*action.sandbox_warnings, *action.notes):
            if note not in self._shown_notes:
                self._shown_notes.add(note)
                hint = "`lca doctor` says more." if note in action.sandbox_warnings else ""
                self.conversation.record(Notice("warning", note, hint))

    def _audit(self, approval: Approval, decision: Decision) -> None:
        facts = {
            "call": approval.id,
            "about": approval.title,
            "always": decision.always and bool(approval.always),
            "approved": decision.approved,
            "by": decision.by.value,
            "reason": decision.reason,
        }
        if decision.revision:
            facts["revised"] = True
        self.conversation.audit("decision", **facts)
