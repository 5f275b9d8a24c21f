"""The system prompt. It holds no clock or file listing, so that a server's prompt cache keeps working."""

from functools import cache
from pathlib import Path

from lca_core.config.letter_case import name_on_disk
from lca_core.disk import decode_document
from lca_core.environment.files.workspace import Workspace
from lca_core.environment.sandbox.shell import Shell
from lca_core.protocol.errors import ToolError
from lca_core.protocol.events import Emit, Notice

MEMORY_FILE = "AGENTS.md"
MAX_MEMORY = 32_000


@cache
def text(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def system_prompt(guidance: str, shell: Shell | None, memory: str) -> str:
    """`shell` is None where no command can run."""
    guidance += f"\nCommands run in {shell.description}." if shell else ""
    return with_memory(text("system").replace("{mode}", guidance), memory)


def with_memory(prompt: str, memory: str | None) -> str:
    return f"{prompt}\n\n# The project's notes ({MEMORY_FILE})\n{memory}" if memory else prompt


async def read_memory(workspace: Workspace, emit: Emit) -> str:
    try:
        name = name_on_disk(workspace.root, MEMORY_FILE)
        memory = decode_document((await workspace.snapshot(name)).data or b"").strip()
    except ToolError as error:
        emit(Notice("warning", f"{MEMORY_FILE} was not read: {error.message}"))
        return ""
    if len(memory) > MAX_MEMORY:
        emit(Notice("warning", f"Only the first {MAX_MEMORY:,} characters of {MEMORY_FILE} are sent to the model."))
    return memory[:MAX_MEMORY]


def memory_template(workspace: Workspace) -> tuple[Path, str]:
    """Where the memory file belongs, and the text to start it with."""
    return workspace.root / name_on_disk(workspace.root, MEMORY_FILE), text("memory_template")
