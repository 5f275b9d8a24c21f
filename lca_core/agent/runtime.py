"""Everything that one agent works with, in one flat record."""

from dataclasses import dataclass, replace

from lca_core.agent import prompt
from lca_core.agent.approvals import Approvals
from lca_core.agent.conversation import Conversation
from lca_core.agent.guided.guide import Guide
from lca_core.agent.hooks import Hook
from lca_core.agent.modes import Mode
from lca_core.agent.toolset import Permissions, Restriction, Toolset, ToolSource
from lca_core.agent.user_hooks.chat_events import UserHooks
from lca_core.config import endpoint
from lca_core.config.live import LiveSettings
from lca_core.config.schema import EFFORTS, UNATTENDED_STEPS, Settings
from lca_core.environment.environment import Environment
from lca_core.environment.files.workspace import Workspace
from lca_core.guards.secrets import Redactor
from lca_core.index.codebase import Codebase
from lca_core.index.indexes import Indexes
from lca_core.llm.client import ModelClient
from lca_core.llm.request import RequestSpec
from lca_core.llm.routing import Router
from lca_core.protocol.events import Notice
from lca_core.protocol.messages import Json
from lca_core.storage.log import LogFile
from lca_core.tools.mcp.hub import McpHub


@dataclass(frozen=True, slots=True)
class Runtime:
    """A sub-agent is a copy of the chat's runtime with some fields replaced: see subagents.py."""

    config: LiveSettings
    conversation: Conversation
    """Its messages, and where its events go."""
    client: ModelClient
    environment: Environment
    indexes: Indexes
    tools: ToolSource
    mcp: McpHub
    permissions: Permissions
    """The chat's mode, which the user may change at any time."""
    approvals: Approvals
    user_hooks: UserHooks
    """Those of the setting `hooks`."""
    hooks: tuple[Hook, ...] = ()
    restrictions: tuple[Restriction, ...] = ()
    """This agent's own, on top of the chat's."""
    guide: Guide | None = None
    """Leads a model that is too small to work alone."""
    role: str = ""
    """What a sub-agent is told in place of the mode's guidance."""
    trace_name: str = ""
    """What a sub-agent is called in a trace."""
    max_tokens: int | None = None
    """In place of the setting `maxTokens`."""
    temperature: float | None = None
    """In place of the usual one, so that attempts differ."""

    @property
    def settings(self) -> Settings:
        overrides: Json = {}
        if self.max_tokens:
            overrides["max_tokens"] = self.max_tokens
        if self.conversation.choice("effort") in EFFORTS:
            overrides["reasoning_effort"] = self.conversation.choice("effort")
        return self.config.settings.model_copy(update=overrides) if overrides else self.config.settings

    @property
    def toolset(self) -> Toolset:
        """What it may use at this moment. Do not keep it across a wait: the mode or the settings may change."""
        toolset = Toolset(self.tools.available(self.settings), self.settings, self.permissions.mode)
        for restriction in (*self.permissions.turn_restrictions, *self.restrictions):
            toolset = toolset.restrict(restriction)
        return toolset

    @property
    def mode(self) -> Mode:
        """The chat's mode, or a narrower one that a skill or this agent's role asks for."""
        return self.toolset.mode

    @property
    def is_subagent(self) -> bool:
        return self.approvals.of_chat is not None

    @property
    def step_limit(self) -> int:
        """How many replies of the model one task may take."""
        settings = self.config.settings
        if "max_agent_steps" in settings.model_fields_set or self.approvals.prompter.is_attended:
            return settings.max_agent_steps
        return UNATTENDED_STEPS

    @property
    def router(self) -> Router:
        return self.client.router

    @property
    def workspace(self) -> Workspace:
        return self.environment.workspace

    @property
    def redactor(self) -> Redactor:
        return self.conversation.redactor

    @property
    def codebase(self) -> Codebase:
        return self.indexes.get(self.environment.root, self.config.providers)

    def restrict(self, restriction: Restriction) -> "Runtime":
        return replace(self, restrictions=(*self.restrictions, restriction))

    def with_hooks(self, *hooks: Hook) -> "Runtime":
        return replace(self, hooks=(*self.hooks, *hooks))

    def request_spec(self) -> RequestSpec:
        """Describe the loop's next request: its system prompt, its tools and how it is routed."""
        toolset = self.toolset
        tools = toolset.offered
        guidance = self.role or prompt.mode_guidance(toolset.mode, has_tools=bool(tools))
        shell = self.environment.sandbox.shell if any(tool.effect == "command" for tool in tools) else None
        system = prompt.system_prompt(guidance, shell, self.conversation.contents.memory)
        gpt_tools = {name: tool.spec for name, tool in toolset.gpt_forms.items()}
        specs = [tool.spec for tool in tools]
        return RequestSpec(
            toolset.mode.task, toolset.settings, system, specs, temperature=self.temperature, gpt_tools=gpt_tools
        )

    def reload_settings(self) -> None:
        """Read the settings again, and have the guards follow them. Raises SettingsError."""
        loaded = self.config.load()
        settings = loaded.settings
        self.redactor.learn(endpoint.all_credentials(settings, self.environment.variables))
        self.workspace.guard.hide(settings.sandbox.hidden)
        self.user_hooks.runner.protect_scripts()
        for source in self.config.unreported(loaded.ignored):
            LogFile(self.redactor.redact).write(f"configSource is {settings.config_source}, so {source} is ignored")
        for warning in self.config.unreported(loaded.warnings):
            self.conversation.emit(Notice("warning", warning))
