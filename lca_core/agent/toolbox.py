"""Which tools the model has, given the settings and the mode."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

from lca_core.agent.modes import Mode
from lca_core.config.schema import Settings
from lca_core.protocol.errors import ToolError
from lca_core.tools.tool import Tool


@dataclass(frozen=True, slots=True)
class Toolbox:
    """The same rule decides what is offered and what may run."""

    tools: Sequence[Tool[Any]]
    settings: Settings
    mode: Mode
    allowed: frozenset[str] | None = None
    """A skill's own list of tools."""
    review: Literal["", "always", "inline"] = ""
    """The user has asked to see this turn's edits, whatever the settings say."""
    ordered: bool = False
    """A command of the user's makes the calls, not the model."""
    vouched: str = ""
    """How a person has already approved the calls, if they have. It covers those that are confined."""

    @property
    def asks(self) -> bool:
        return self.mode.asks or bool(self.review)

    @property
    def offered(self) -> list[Tool[Any]]:
        return [tool for tool in self.tools if not self.objection(tool)]

    def objection(self, tool: Tool[Any]) -> str:
        if not (self.settings.tools_enabled or self.ordered):
            return "Tools are switched off in this chat."
        if tool.effect != "read" and self.mode.read_only:
            return f"{tool.name} is not allowed in {self.mode.name.title()} mode, which only reads."
        if tool.effect == "command" and not self.settings.execute_command_enabled:
            return "Commands are switched off in the settings."
        if self.allowed is not None and tool.name not in self.allowed:
            return f"{tool.name} is not among the tools of this skill."
        return ""

    def named(self, name: str) -> Tool[Any]:
        """Raises ToolError for a name that no tool has."""
        for tool in self.tools:
            if tool.name == name:
                return tool
        names = [tool.name for tool in self.offered]
        guess = "".join(f" Did you mean {near}?" for near in get_close_matches(name[:80], names, 1))
        raise ToolError(f'There is no tool "{name[:80]}".{guess} The tools are: {", ".join(names) or "none"}.')
