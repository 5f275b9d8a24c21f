"""What a chat is told of its project at the start. Each part is a note, which is made once and stays in the chat."""

import asyncio
from collections.abc import Sequence

from lca_core.index.codebase import Codebase

FACTS, MAP = "project", "map"
TOPICS = frozenset((FACTS, MAP))
_SECONDS = 1.0
_SHARE, _LEAST, _MOST = 0.08, 200, 6_000
"""Of the characters that may be attached to a message."""
_MOST_DEPENDENCIES = 30


async def notes(codebase: Codebase, told: set[str], room: int, withheld: Sequence[str]) -> dict[str, str]:
    """By topic, those that are not `told` yet and can be had now. `withheld` are globs of files to leave out."""
    room, made = min(int(room * _SHARE), _MOST), {}
    mapped = await codebase.repo_map(room, withheld, _SECONDS) if MAP not in told and room >= _LEAST else None
    languages, lines = mapped or ([], [])
    if FACTS not in told and not codebase.guard.holds_home:
        made[FACTS] = await asyncio.to_thread(_facts, codebase, languages, room // 3)
    if lines:
        made[MAP] = "\n".join(["The project's most used files, with their main symbols:", *lines])
    return {topic: text for topic, text in made.items() if text}


def _facts(codebase: Codebase, languages: list[str], room: int) -> str:
    from lca_core.index import manifests

    facts = manifests.read(codebase.guard)
    named = [name for name in facts.dependencies[:_MOST_DEPENDENCIES] if (room := room - len(name) - 2) >= 0]
    more = [f"and {len(facts.dependencies) - len(named)} more"] * (0 < len(named) < len(facts.dependencies))
    parts = {
        "Languages": ", ".join(dict.fromkeys([*facts.languages, *languages])),
        "Frameworks": ", ".join(facts.frameworks),
        "Dependencies": ", ".join(named + more),
        "Test command": facts.test_command,
    }
    lines = [f"{title}: {text}" for title, text in parts.items() if text]
    return "\n".join(["About this project:", *lines]) if lines else ""
