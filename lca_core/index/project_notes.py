"""The notes that tell the model about the project at the start of a chat. Each is made once, and stays in the chat."""

import asyncio
from collections.abc import Sequence

from lca_core.index.codebase import Codebase

FACTS = "project"
MAP = "map"
TOPICS = frozenset((FACTS, MAP))
_MAP_WAIT_SECONDS = 1.0
_SHARE_OF_ATTACHMENTS = 0.08
_MIN_MAP_CHARACTERS = 200
_MAX_MAP_CHARACTERS = 6_000
_MAX_DEPENDENCIES = 30


async def notes(codebase: Codebase, sent: set[str], attachment_limit: int, withheld: Sequence[str]) -> dict[str, str]:
    """Return, by topic, the notes that are not `sent` yet and can be made now.

    `attachment_limit` is the number of characters that may be attached to a message. `withheld` has the globs of
    the files to leave out.
    """
    max_characters = min(int(attachment_limit * _SHARE_OF_ATTACHMENTS), _MAX_MAP_CHARACTERS)
    repo_map = None
    if MAP not in sent and max_characters >= _MIN_MAP_CHARACTERS:
        repo_map = await codebase.repo_map(max_characters, withheld, _MAP_WAIT_SECONDS)
    languages, map_lines = repo_map or ([], [])
    by_topic = {}
    if FACTS not in sent and not codebase.guard.contains_home:
        facts = await asyncio.to_thread(_describe_project, codebase, languages, max_characters // 3)
        if facts:
            by_topic[FACTS] = facts
    if map_lines:
        by_topic[MAP] = "\n".join(["The project's most used files, with their main symbols:", *map_lines])
    return by_topic


def _describe_project(codebase: Codebase, indexed_languages: list[str], max_dependency_characters: int) -> str:
    from lca_core.index import manifests

    facts = manifests.read(codebase.guard)
    parts = {
        "Languages": ", ".join(dict.fromkeys([*facts.languages, *indexed_languages])),
        "Frameworks": ", ".join(facts.frameworks),
        "Dependencies": _list_dependencies(facts.dependencies, max_dependency_characters),
        "Test command": facts.test_command,
    }
    lines = [f"{title}: {text}" for title, text in parts.items() if text]
    return "\n".join(["About this project:", *lines]) if lines else ""


def _list_dependencies(names: Sequence[str], max_characters: int) -> str:
    listed = []
    size = 0
    for name in names[:_MAX_DEPENDENCIES]:
        size += len(name) + len(", ")
        if size > max_characters:
            break
        listed.append(name)
    if 0 < len(listed) < len(names):
        listed.append(f"and {len(names) - len(listed)} more")
    return ", ".join(listed)
