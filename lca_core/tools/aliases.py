"""The names that other agents give their tools, as skills and the matchers of hooks use them."""

from collections.abc import Mapping

MCP_PREFIX = "mcp__"
"""Other agents call a server's tool `mcp__server__tool`. LCA calls it `server__tool`."""

ALIASES: Mapping[str, tuple[str, ...]] = {
    # Claude Code
    "Bash": ("execute_command",),
    "BashOutput": ("job",),
    "KillShell": ("job",),
    "Read": ("read_file",),
    "NotebookRead": ("read_file",),
    "Glob": ("list_files",),
    "LS": ("list_files",),
    "Grep": ("grep",),
    "LSP": ("language_server",),
    "Write": ("write_file", "apply_patch"),
    "Edit": ("replace_in_file", "apply_patch"),
    "MultiEdit": ("replace_in_file", "apply_patch"),
    "NotebookEdit": ("replace_in_file", "apply_patch"),
    "WebFetch": ("web",),
    "WebSearch": ("web",),
    "Task": ("delegate_task",),
    "Agent": ("delegate_task",),
    "TodoWrite": ("update_plan",),
    "AskUserQuestion": ("ask_user",),
    "ReadMcpResourceTool": ("read_mcp_resource",),
    # Codex
    "shell": ("execute_command",),
    "exec_command": ("execute_command",),
}
"""Each name, with the tools of LCA's that do its work."""


def names_for(tool: str) -> list[str]:
    """List every name for one of LCA's tools: its own first, then those of other agents."""
    if "__" in tool:
        return [tool, MCP_PREFIX + tool]
    return [tool, *(alias for alias, tools in ALIASES.items() if tool in tools)]
