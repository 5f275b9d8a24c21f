"""Who decides whether a change may happen: a person, or something that a person has set."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from lca_core.agent.conversation import Conversation
from lca_core.agent.grants import Grants
from lca_core.agent.toolset import Review, Toolset
from lca_core.config.schema import Settings
from lca_core.protocol.editor import Approval, Approver, Decision
from lca_core.protocol.errors import StorageError
from lca_core.protocol.events import Notice, Question
from lca_core.storage.grants import NetworkGrants
from lca_core.tools.tool import Action, Grant, GrantScope


class UserPrompter(Protocol):
    """The way to the person behind a chat."""

    @property
    def reviews_together(self) -> bool:
        """Whether they can be asked about several edits at once."""

    @property
    def takes_messages(self) -> bool:
        """Whether they can send a message while a turn runs."""

    @property
    def is_attended(self) -> bool:
        """Whether a person follows this agent, and can answer it or continue it."""

    async def approve(self, approval: Approval) -> Decision:
        """Ask them. Cancelling the call withdraws the question."""

    async def ask_question(self, question: Question) -> str | None:
        """Show a call's question, and get their answer. Cancelling the call withdraws the question."""

    async def ask_for_text(self) -> str | None:
        """Get their answer to what was just shown, where they can send no message."""


@dataclass(eq=False, slots=True)
class Approvals:
    """Every decision is made, and written to the audit log, here."""

    prompter: UserPrompter
    conversation: Conversation
    grants: Grants
    of_chat: "Approvals | None" = None
    """The chat's own, if these are a sub-agent's."""
    unanswered: list[Approval] = field(default_factory=list)
    """What any agent of the chat has asked in this turn while nobody was there."""
    _shown_notes: set[str] = field(default_factory=set)

    @property
    def has_met_injection(self) -> bool:
        """Whether this turn has met a possible injection. What undo cannot take back then needs a person."""
        return self.conversation.tripwire.tripped

    def for_agent(self, prompter: UserPrompter, conversation: Conversation) -> "Approvals":
        """Make a sub-agent's approvals. What has been granted for the chat holds for every agent in it."""
        return replace(self, prompter=prompter, conversation=conversation, of_chat=self.of_chat or self)

    def reviews_together(self, toolset: Toolset) -> bool:
        """Tell whether a person will be asked about edits, in an editor that can show several at once."""
        if not self.prompter.reviews_together:
            return False
        if toolset.always_asks:
            return True
        if toolset.settings.auto_approve or toolset.preapproved_by or toolset.has_allowed_edits:
            return False
        return not self._granted_by(Grant(GrantScope.EDITS))

    def approves_by_rule(self, toolset: Toolset, action: Action | None) -> bool:
        """Tell whether a change of the project that has no danger would be approved without asking anyone."""
        if toolset.always_asks:
            return False
        return self._automatic_approver(toolset, action) is not None

    async def decide(
        self, approval: Approval, toolset: Toolset, action: Action | None = None, joined_ids: Sequence[str] = ()
    ) -> Decision:
        """Decide by the user's rules where one applies, and else ask.

        No rule about one action can apply without `action`. `joined_ids` are other calls that the decision covers.
        """
        decision = await self._decide(approval, toolset, action)
        for call_id in joined_ids:
            self._audit(replace(approval, id=call_id), replace(decision, always=False, for_project=False))
        return decision

    async def ask_user(self, approval: Approval) -> Decision:
        """Ask a person, whatever the settings say."""
        if approval.diff:
            approval = replace(approval, explanation=self.conversation.last_explanation())
        decision = await self.prompter.approve(approval)
        if decision.by is Approver.NOBODY:
            self.unanswered.append(approval)
        self._audit(approval, decision)
        return decision

    async def _decide(self, approval: Approval, toolset: Toolset, action: Action | None) -> Decision:
        may_run_unasked = toolset.review is Review.CHANGES and action and not action.needs_approval
        if toolset.always_asks and not may_run_unasked:
            return await self.ask_user(replace(approval, inline=toolset.review is Review.INLINE))
        if self.has_met_injection and _is_beyond_undo(approval, toolset.settings, action):
            return await self.ask_user(_with_injection_note(approval))
        if approval.danger:
            return await self.ask_user(approval)
        approver = self._automatic_approver(toolset, action)
        if not approver and action and not action.needs_approval:
            approver = Approver.SANDBOX
        if approver:
            if action and approval.kind == "command":
                self._show_notes_once(action)
            decision = Decision(True, by=approver)
            self._audit(approval, decision)
            return decision
        grant = action.grant if action else None
        if not grant:
            return await self.ask_user(approval)
        return await self.ask_with_grant(approval, grant)

    async def ask_with_grant(self, approval: Approval, grant: Grant) -> Decision:
        """Ask a person, who may also give the grant, unless it would not apply."""
        if self.has_met_injection and approval.destination:
            return await self.ask_user(_with_injection_note(approval))
        decision = await self.ask_user(replace(approval, always=grant.description, for_project=grant.can_be_kept))
        if decision.approved:
            await self._remember(grant, decision)
        return decision

    async def _remember(self, grant: Grant, decision: Decision) -> None:
        if decision.for_project and grant.can_be_kept:
            try:
                await asyncio.to_thread(self.grants.add_for_project, grant)
                return
            except StorageError as error:
                text = f"The approval holds only for this chat. {error.message}"
                self.conversation.record(Notice("warning", text, error.hint))
        if decision.always or decision.for_project:
            self.grants.add_for_chat(grant)

    def _automatic_approver(self, toolset: Toolset, action: Action | None) -> Approver | None:
        if toolset.settings.auto_approve:
            return Approver.AUTO_APPROVE
        if not action:
            return toolset.preapproved_by
        if action.is_allowed_by_hook:
            return Approver.HOOK
        if action.matches_allow_rule:
            return Approver.ALLOW_RULE
        if action.is_allowed_by_skill:
            return Approver.SKILL
        if toolset.preapproved_by and (action.confined or toolset.preapproved_by is Approver.TYPED):
            return toolset.preapproved_by
        return self._granted_by(action.grant) if action.grant else None

    def _granted_by(self, grant: Grant) -> Approver | None:
        try:
            return self.grants.approver(grant)
        except StorageError as error:
            self._warn_of_unreadable_grants(error)
            return None

    def settings_for_calls(self, settings: Settings) -> Settings:
        """Return the settings for a call. After a possible injection, they open none of the user's ports."""
        if not self.has_met_injection:
            return settings
        return settings.model_copy(update={"sandbox": settings.sandbox.model_copy(update={"allow_ports": ()})})

    def network_grants(self) -> NetworkGrants:
        if self.has_met_injection:
            return NetworkGrants([], [])
        try:
            return self.grants.for_network()
        except StorageError as error:
            self._warn_of_unreadable_grants(error)
            return self.grants.for_network(with_project=False)

    def _warn_of_unreadable_grants(self, error: StorageError) -> None:
        self._warn_once(f"The approvals kept for this project do not apply. {error.message}", error.hint)

    def _show_notes_once(self, action: Action) -> None:
        """Say what an approval would have said about how a command runs."""
        for note in (*action.sandbox_warnings, *action.notes):
            self._warn_once(note, "`lca doctor` says more." if note in action.sandbox_warnings else "")

    def _warn_once(self, text: str, hint: str) -> None:
        if text not in self._shown_notes:
            self._shown_notes.add(text)
            self.conversation.record(Notice("warning", text, hint))

    def _audit(self, approval: Approval, decision: Decision) -> None:
        facts = {
            "call": approval.id,
            "about": approval.title,
            "always": (decision.always or decision.for_project) and bool(approval.always),
            "approved": decision.approved,
            "by": decision.by.value,
            "reason": decision.reason,
        }
        if decision.approved and decision.for_project and approval.for_project:
            facts["for_project"] = True
        if decision.revision:
            facts["revised"] = True
        self.conversation.audit("decision", **facts)


def _is_beyond_undo(approval: Approval, settings: Settings, action: Action | None) -> bool:
    """Tell whether what is approved may have effects outside the project. Connections are asked about separately."""
    if approval.kind == "external":
        return True
    if approval.kind != "command" or approval.changes_of:
        return False
    return not (action and action.confined) or bool(settings.sandbox.writable)


def _with_injection_note(approval: Approval) -> Approval:
    note = "This turn has met a possible prompt injection, and undo cannot take this back."
    return replace(approval, notes=(*approval.notes, note))
