"""Skills: saved prompts, sent by `/name extra words`. The project's come before the user's, and those before LCA's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from lca_core.agent.modes import mode_named
from lca_core.commands import front_matter
from lca_core.config.home import definition_folders
from lca_core.disk import decode_document
from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import LcaError, describe_error

Precondition = Literal["", "a selection", "a new chat", "a running turn"]
"""What must be there for a command to be usable. Empty if nothing."""
MAX_BYTES = 256 * 1024
MAX_DESCRIPTION_LENGTH = 200
_MAX_NAME_LENGTH = 100
_MAX_SKILLS_PER_FOLDER = 1_000
_BUILT_IN = Path(__file__).with_name("builtin")
# The names that skills written for other agents use, with LCA's name for each.
_TOOL_ALIASES = {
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
    needs: Precondition = ""


def load_skills(guard: PathGuard) -> list[Skill]:
    """Return the skills of the project, of the user and of LCA, sorted by name. Broken ones are included."""
    skills: dict[str, Skill] = {}
    for source, folder in definition_folders("skills", guard.root, _BUILT_IN):
        project_guard = guard if source == "project" else None
        for skill in _load_folder(folder, project_guard):
            skills.setdefault(skill.name.casefold(), replace(skill, source=source))
    return sorted(skills.values(), key=lambda skill: skill.name.casefold())


def _load_folder(folder: Path, guard: PathGuard | None) -> Iterator[Skill]:
    entries = _list_visible(folder)
    for entry in entries[:_MAX_SKILLS_PER_FOLDER]:
        skill_files = [path for path in _list_visible(entry) if _is_skill_md(path)]
        if skill_files:
            yield _load_skill(entry.name, skill_files[0], guard)
        elif entry.suffix.lower() in (".md", ".txt") and not entry.is_dir():
            yield _load_skill(entry.stem, entry, guard)
    if len(entries) > _MAX_SKILLS_PER_FOLDER:
        skipped = entries[_MAX_SKILLS_PER_FOLDER]
        limit = f"a folder holds at most {_MAX_SKILLS_PER_FOLDER:,} skills"
        yield _broken_skill(_clean_name(skipped.stem), f"{skipped} and those after it were not read: {limit}")


def _load_skill(default_name: str, path: Path, guard: PathGuard | None) -> Skill:
    """Read one skill. `guard` is set if it is the project's."""
    name = _clean_name(default_name)
    try:
        fields, text = front_matter.split(_read_skill_file(path, guard))
        name = _clean_name(front_matter.scalar(fields.get("name", ""))) or name
        text = text.strip()
        if "\0" in text:
            raise ValueError("it is not text")
        if not text:
            raise ValueError("it is empty")
        mode = front_matter.scalar(fields.get("mode", ""))
        if mode:
            # This raises for a misspelt mode. To ignore one would give more rights than were meant.
            mode = mode_named(mode).name
    except (OSError, ValueError, LcaError) as error:
        return _broken_skill(name, f"{path}: {describe_error(error).rstrip('.')}")
    if guard and _is_skill_md(path) and len(_list_visible(path.parent)) > 1:
        text += f"\n\n(This skill's other files are in {guard.relative(path.parent)}/.)"
    description = front_matter.scalar(fields.get("description", "")) or text.partition("\n")[0].lstrip("# ")
    tools = None
    if fields.get("allowedtools"):
        tools = tuple(_translate_tool_name(tool) for tool in front_matter.names(fields["allowedtools"]))
    return Skill(name, description[:MAX_DESCRIPTION_LENGTH], text, mode=mode, tools=tools)


def _read_skill_file(path: Path, guard: PathGuard | None) -> str:
    if guard:
        # A project's skill could be a link to any file of the user's. This raises for such a link.
        guard.resolve(str(path))
    if path.stat().st_size > MAX_BYTES or not path.is_file():
        raise ValueError(f"it is not a file of at most {MAX_BYTES // 1024} KiB")
    return decode_document(path.read_bytes())


def _broken_skill(name: str, problem: str) -> Skill:
    return Skill(name, description="", text="", problem=problem)


def _is_skill_md(path: Path) -> bool:
    return path.name.lower() == "skill.md"


def _list_visible(folder: Path) -> list[Path]:
    """Return a folder's entries by name, without dotfiles. The list is empty if it cannot be read as a folder."""
    try:
        paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError:
        return []
    return sorted(paths, key=lambda path: path.name.casefold())


def _clean_name(name: str) -> str:
    """Make a name one word that can follow a slash."""
    return re.sub(r"[\s/]+", "-", name.strip().lstrip("/"))[:_MAX_NAME_LENGTH]


def _translate_tool_name(name: str) -> str:
    return _TOOL_ALIASES.get(name.lower(), name.removeprefix("mcp__"))
