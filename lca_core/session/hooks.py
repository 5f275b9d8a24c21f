"""What a chat adds to the agent's loop. Its sub-agents do without."""

from contextlib import suppress

from lca_core.agent import replies
from lca_core.agent.hooks import Hook
from lca_core.agent.runtime import Runtime
from lca_core.agent.user_hooks.chat_events import UserHooks
from lca_core.config.endpoint import Endpoint
from lca_core.index import project_notes
from lca_core.llm.model import Model
from lca_core.llm.pool import local_model
from lca_core.protocol.errors import LcaError
from lca_core.protocol.events import Question, State, ToolStarted, TurnEnded, Usage
from lca_core.session.bus import BusItem, EventBus, PendingApproval
from lca_core.session.model_choice import chat_endpoint


class ProjectContext(Hook):
    """Gives the model the project's map once."""

    async def on_message(self, runtime: Runtime) -> None:
        mode = runtime.permissions.mode
        known_topics = runtime.conversation.topics()
        if not runtime.settings.repo_map or known_topics >= project_notes.TOPICS:
            return
        limit = await replies.attachment_limit(runtime, runtime.request_spec())
        withheld = runtime.router.privacy_rules(mode.task).withheld
        notes = await project_notes.notes(runtime.codebase, known_topics, limit, withheld)
        for topic, text in notes.items():
            runtime.conversation.add_untrusted_note(text, "The project's map", topic)


class Notifier(Hook):
    """Runs the user's Notification hooks when the chat begins to wait for a person."""

    def __init__(self, user_hooks: UserHooks, bus: EventBus) -> None:
        self._user_hooks = user_hooks
        self._bus = bus
        self._has_worked = False
        """The turn has asked a model or made a call, unlike /help."""

    async def before_request(self, runtime: Runtime, model: Model) -> None:
        self._has_worked = True

    def receive(self, item: BusItem) -> None:
        match item:
            case PendingApproval() if len(self._bus.pending_approvals) <= 1:  # One for a review of several files.
                self._user_hooks.notify("permission_prompt", f"LCA needs your approval: {item.approval.title}")
            case Question():
                self._user_hooks.notify("elicitation_dialog", f"LCA has a question: {item.text}")
            case ToolStarted() | Usage():
                self._has_worked = True
            case TurnEnded():
                if self._has_worked and item.reason != "stopped":
                    self._user_hooks.notify("idle_prompt", item.title or "LCA has answered")
                self._has_worked = False


class StateReporter(Hook):
    """Emits the chat's State whenever it changes."""

    def __init__(self) -> None:
        self._last_state: State | None = None
        self._routed_to: Endpoint | None = None
        self._answering_model = ""
        """The one that really took the work that went to `_routed_to`. It may be a fallback."""

    async def on_message(self, runtime: Runtime) -> None:
        self.report(runtime)

    async def before_request(self, runtime: Runtime, model: Model) -> None:
        self._routed_to = chat_endpoint(runtime)
        self._answering_model = model.endpoint.model
        self.report(runtime)

    def forget_model(self) -> None:
        self._routed_to = None

    def current(self, runtime: Runtime) -> State:
        journal = runtime.conversation.journal
        root = str(runtime.environment.root)
        return State(journal.id, journal.contents.title, root, runtime.permissions.mode.name, self._model_name(runtime))

    def report(self, runtime: Runtime, even_if_unchanged: bool = False) -> None:
        state = self.current(runtime)
        if even_if_unchanged or state != self._last_state:
            self._last_state = state
            runtime.conversation.emit(state)

    def _model_name(self, runtime: Runtime) -> str:
        with suppress(LcaError):
            endpoint = chat_endpoint(runtime)
            if not endpoint:
                return "auto"
            if endpoint == self._routed_to:
                return self._answering_model
            if not endpoint.model and endpoint.is_managed:
                return local_model() or endpoint.name
            return endpoint.model or endpoint.name
        return ""
