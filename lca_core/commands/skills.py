"""Skills: saved prompts, sent by `/name extra words`. The project's come before the user's, and those before LCA's."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from lca_core.agent.modes import mode_named
from lca_core.commands import front_matter
from lca_core.config.home import folders_of
from lca_core.disk import decode_document
from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import LcaError, describe_error

Need = Literal["", "a selection", "a new chat", "a running turn"]
MAX_BYTES = 256 * 1024
_MOST_SKILLS = 1_000
_BUILT_IN = Path(__file__).with_name("builtin")
_OTHER_AGENTS_TOOLS = {
    "read": "read_file",
    "glob": "list_files",
    "ls": "list_files",
    "grep": "grep",
    "write": "write_file",
    "edit": "replace_in_file",
    "multiedit": "replace_in_file",
    "bash": "execute_command",
    "todowrite": "update_plan",
}


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    description: str
    text: str
    problem: str = ""
    """Why it cannot be used."""
    source: str = ""
    """`project`, `user` or `built-in`; in a listing, also `command` or `mcp`."""
    mode: str = ""
    tools: tuple[str, ...] | None = None
    usage: str = "[words]"
    """What may follow its name."""
    needs: Need = ""


def available(guard: PathGuard) -> list[Skill]:
    found: dict[str, Skill] = {}
    for source, folder in folders_of("skills", guard.root, _BUILT_IN):
        for skill in _skills_in(folder, guard if source == "project" else None):
            found.setdefault(skill.name.casefold(), replace(skill, source=source))
    return sorted(found.values(), key=lambda skill: skill.name.casefold())


def _skills_in(folder: Path, guard: PathGuard | None) -> Iterator[Skill]:
    entries = _entries(folder)
    for entry in entries[:_MOST_SKILLS]:
        if inside := [path for path in _entries(entry) if path.name.lower() == "skill.md"]:
            yield _load(entry.name, inside[0], guard)
        elif entry.suffix.lower() in (".md", ".txt") and not entry.is_dir():
            yield _load(entry.stem, entry, guard)
    for entry in entries[_MOST_SKILLS:][:1]:
        problem = f"{entry} and those after it were not read: a folder holds at most {_MOST_SKILLS:,} skills"
        yield Skill(_spelled(entry.stem), "", "", problem)


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted((p for p in folder.iterdir() if not p.name.startswith(".")), key=lambda p: p.name.casefold())
    return []


def _load(name: str, path: Path, guard: PathGuard | None) -> Skill:
    name = _spelled(name)
    try:
        if guard:  # A project's skill could be a link to any file of the user's.
            guard.resolve(str(path))
        if path.stat().st_size > MAX_BYTES or not path.is_file():
            raise ValueError(f"it is not a file of at most {MAX_BYTES // 1024} KiB")
        front, text = front_matter.split(decode_document(path.read_bytes()))
        name = _spelled(front_matter.scalar(front.get("name", ""))) or name
        if "\0" in text or not (text := text.strip()):
            raise ValueError("it is not text" if text else "it is empty")
        # To pass over a mode that is misspelt would give more rights than were meant.
        mode = mode_named(written).name if (written := front_matter.scalar(front.get("mode", ""))) else ""
    except (OSError, ValueError, LcaError) as error:
        return Skill(name, "", "", f"{path}: {describe_error(error).rstrip('.')}")
    if guard and path.name.lower() == "skill.md" and len(_entries(path.parent)) > 1:
        text += f"\n\n(This skill's other files are in {guard.relative(path.parent)}/.)"
    description = front_matter.scalar(front.get("description", "")) or text.partition("\n")[0].lstrip("# ")
    listed = front.get("allowedtools")
    tools = tuple(map(_tool_name, front_matter.names(listed))) if listed else None
    return Skill(name, description[:200], text, mode=mode, tools=tools)


def _spelled(name: str) -> str:
    return re.sub(r"[\s/]+", "-", name.strip().lstrip("/"))[:100]


def _tool_name(written: str) -> str:
    return _OTHER_AGENTS_TOOLS.get(written.lower(), written.removeprefix("mcp__"))
