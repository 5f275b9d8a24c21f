"""The system prompt. It holds no clock or file listing, so that a server's prompt cache keeps working."""

from functools import cache
from pathlib import Path

from lca_core.agent.modes import ACT, Mode
from lca_core.config.letter_case import name_on_disk
from lca_core.disk import decode_document
from lca_core.environment.files.workspace import Workspace
from lca_core.environment.sandbox.shell import Shell
from lca_core.protocol.errors import ToolError
from lca_core.protocol.events import Emit, Notice

MEMORY_FILE = "AGENTS.md"
MAX_MEMORY = 32_000


@cache
def load_prompt(name: str) -> str:
    """Read prompts/NAME.md."""
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def mode_guidance(mode: Mode, has_tools: bool) -> str:
    if not has_tools:
        return load_prompt("chat")
    return load_prompt(ACT.name if mode.team else mode.name)


def system_prompt(guidance: str, shell: Shell | None, memory: str | None) -> str:
    """Build the loop's system prompt. `shell` is None where no command can run."""
    if shell:
        guidance += f"\nCommands run in {shell.description}."
    return with_memory(load_prompt("system").replace("{mode}", guidance), memory)


def with_memory(prompt: str, memory: str | None) -> str:
    return f"{prompt}\n\n# The project's notes ({MEMORY_FILE})\n{memory}" if memory else prompt


async def read_memory(workspace: Workspace, emit: Emit) -> str:
    try:
        snapshot = await workspace.snapshot(name_on_disk(workspace.root, MEMORY_FILE))
        data = snapshot.data or b""
        file = snapshot.decode(data)
        memory = (file.plain if file else decode_document(data)).strip()
    except ToolError as error:
        emit(Notice("warning", f"{MEMORY_FILE} was not read: {error.message}"))
        return ""
    if len(memory) > MAX_MEMORY:
        emit(Notice("warning", f"Only the first {MAX_MEMORY:,} characters of {MEMORY_FILE} are sent to the model."))
    return memory[:MAX_MEMORY]


def memory_template(root: Path) -> tuple[Path, str]:
    """Return where the memory file belongs, and the text to start it with."""
    return root / name_on_disk(root, MEMORY_FILE), load_prompt("memory_template")
