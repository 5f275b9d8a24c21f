"""Which tools an agent has, given the settings, the mode and any restrictions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from enum import Enum, auto
from typing import Any, Protocol

from lca_core.agent.allowed_tools import AllowedTool
from lca_core.agent.modes import Mode, restrict_mode
from lca_core.config.schema import Settings
from lca_core.protocol.editor import Approver
from lca_core.protocol.errors import ToolError, UsageError
from lca_core.tools import BUILT_IN, web
from lca_core.tools.codebase import codebase_search
from lca_core.tools.lsp.definitions import language_server, rename_symbol
from lca_core.tools.mcp.hub import McpHub
from lca_core.tools.tool import Tool


class ToolSource(Protocol):
    def available(self, settings: Settings) -> Sequence[Tool[Any]]:
        """List the tools that exist under these settings, in the order in which the model is told of them."""


class ToolRegistry:
    """All of a chat's tools: the built-in ones, those that were added, and those of MCP servers."""

    def __init__(self, mcp: McpHub) -> None:
        self.offers_language_server = False
        self._mcp = mcp
        self._added: list[Tool[Any]] = []

    def add(self, tool: Tool[Any]) -> None:
        """Offer one more. Raises UsageError if its name is taken."""
        taken = {
            web.NAME,
            language_server.name,
            *(other.name for other in (*BUILT_IN, codebase_search, *self._added) if not other.gpt_form_of),
        }
        if tool.name in taken:
            raise UsageError(f"There is a tool {tool.name} already.")
        self._added.append(tool)

    def available(self, settings: Settings) -> Sequence[Tool[Any]]:
        search = [codebase_search] if settings.indexing.enabled else []
        added_names = {tool.name for tool in self._added}
        built_in = (tool for tool in BUILT_IN if tool.name not in added_names)
        loader = [self._mcp.loader] if self._mcp.loader else []
        lsp = [language_server, rename_symbol] if self.offers_language_server else []
        return (*built_in, *search, *self._added, *web.enabled_tools(settings), *self._mcp.tools, *loader, *lsp)


class Review(Enum):
    """The user has asked to see edits, whatever the settings say."""

    ALWAYS = auto()
    INLINE = auto()
    """In the file itself."""
    CHANGES = auto()
    """A command that reaches nothing without a review runs unasked."""


@dataclass(frozen=True, slots=True)
class Restriction:
    """How a skill, a command or a sub-agent's role changes the rules. What is left out stays as it is."""

    only_tools: frozenset[str] | None = None
    """No other tool exists for the agent."""
    allowed_tools: tuple[AllowedTool, ...] = ()
    """What a skill approves in advance."""
    mode: Mode | None = None
    """It applies as far as it gives no new right."""
    review: Review | None = None
    user_commanded: bool = False
    """A command of the user's makes the calls, not the model, so `toolsEnabled` does not apply."""
    preapproved_by: Approver | None = None
    """How a person has already approved the calls. It covers those that are confined."""


@dataclass(eq=False, slots=True)
class Permissions:
    """What all the agents of a chat may do."""

    mode: Mode
    turn_restrictions: list[Restriction] = field(default_factory=list)
    """Those of skills and commands, until the turn ends."""


@dataclass(frozen=True, slots=True)
class Toolset:
    """An agent's tools at one moment. The same rule decides what is offered and what may run."""

    tools: Sequence[Tool[Any]]
    settings: Settings
    mode: Mode
    allowed_tools: tuple[AllowedTool, ...] = ()
    review: Review | None = None
    user_commanded: bool = False
    preapproved_by: Approver | None = None

    @property
    def always_asks(self) -> bool:
        """Whether every change needs a person."""
        return self.mode.always_asks or self.review is not None

    @property
    def reads_unasked(self) -> bool:
        """Whether read_file may run without a person's approval."""
        tool = self.find("read_file")
        return tool is not None and not self.refusal(tool) and not self.mode.always_asks

    @property
    def has_allowed_edits(self) -> bool:
        """Whether a skill approves some edits in advance."""
        edit_tools = [tool.name for tool in self.tools if tool.effect == "write"]
        return any(entry.names(name) for entry in self.allowed_tools for name in edit_tools)

    @property
    def offered(self) -> list[Tool[Any]]:
        only_for_gpt = {tool.name for tool in self.gpt_forms.values()}
        listed = [tool for tool in self.tools if not tool.is_unlisted and tool.name not in only_for_gpt]
        return [tool for tool in listed if not self.refusal(tool)]

    @property
    def gpt_forms(self) -> dict[str, Tool[Any]]:
        """What a GPT model is offered in place of a tool, by the name of that one."""
        forms = {tool.gpt_form_of.name: tool for tool in self.tools if tool.gpt_form_of}
        return {name: tool for name, tool in forms.items() if self.find(name)}

    def restrict(self, restriction: Restriction) -> "Toolset":
        tools = self.tools
        if restriction.only_tools is not None:
            tools = [tool for tool in tools if tool.is_unlisted or _is_listed(tool, restriction.only_tools)]
        return replace(
            self,
            tools=tools,
            allowed_tools=(*self.allowed_tools, *restriction.allowed_tools),
            mode=restrict_mode(self.mode, restriction.mode) if restriction.mode else self.mode,
            review=restriction.review or self.review,
            user_commanded=restriction.user_commanded or self.user_commanded,
            preapproved_by=restriction.preapproved_by or self.preapproved_by,
        )

    def refusal(self, tool: Tool[Any]) -> str | None:
        """Say why the tool may not run, if it may not."""
        if tool.goes_with:
            return self.refusal(tool.goes_with)
        if not self.settings.tools_enabled and not self.user_commanded:
            return "Tools are switched off in this chat."
        if tool.effect != "read" and self.mode.read_only:
            return f"{tool.name} is not allowed in {self.mode.name.title()} mode, which only reads."
        if tool.effect == "command" and not self.settings.execute_command_enabled:
            return "Commands are switched off in the settings."
        return None

    def check_allowed(self, tool: Tool[Any]) -> None:
        """Raise ToolError if the tool may not run."""
        refusal = self.refusal(tool)
        if refusal:
            raise ToolError(refusal)

    def find(self, name: str) -> Tool[Any] | None:
        return next((tool for tool in self.tools if tool.name == name), None)

    def get(self, name: str) -> Tool[Any]:
        """Look a tool up. Raises ToolError, which lists the tools, for a name that none has."""
        tool = self.find(name)
        if tool:
            return tool
        names = [offered.name for offered in self.offered]
        similar = get_close_matches(name[:80], names, 1)
        guess = f" Did you mean {similar[0]}?" if similar else ""
        raise ToolError(f'There is no tool "{name[:80]}".{guess} The tools are: {", ".join(names) or "none"}.')


def _is_listed(tool: Tool[Any], names: frozenset[str]) -> bool:
    if tool.gpt_form_of and tool.gpt_form_of.name in names:
        return True
    return (tool.goes_with or tool).name in names
