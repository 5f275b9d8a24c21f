"""The context that the executor gives each tool."""

from dataclasses import dataclass, field

from lca_core.agent.runtime import Runtime
from lca_core.tools.tool import ToolContext


@dataclass(frozen=True, slots=True)
class AgentToolContext(ToolContext):
    runtime: Runtime = field(kw_only=True)
    """The caller's. A tool that starts another agent gives that one no more rights."""
