"""@Docs: the docs of an installed package, or a :help topic. Files are only read; nothing is imported or run."""

import asyncio
import re
from pathlib import Path

from lca_core.commands.references import packages
from lca_core.commands.references.editor import wait_for_editor
from lca_core.commands.references.kind import ReferenceContent, ReferenceKind
from lca_core.commands.references.packages import PackageDir
from lca_core.commands.references.scope import ReferenceScope
from lca_core.protocol.errors import UsageError

_PREFIXED_NAME = re.compile(r"(?:(?P<place>python|npm|help):|:h(?:elp)? )\s*(?P<name>.+)", re.IGNORECASE)
_PLACE_DESCRIPTIONS = {"python": "the Python environment", "npm": "node_modules", "help": "a running Neovim's :help"}
_NPM_LANGUAGES = ("javascript", "typescript", "vue", "svelte")
_HELP_TAG = re.compile(r"(?:^|\s)\*[^\s*|]+\*\s*$|^\*[^\s*|]+\*\s")
_CHAPTER_RULE = "=" * 20
_SECTION_RULE = "-" * 20
_HELP_TITLE_LINES = 8


async def _load_docs(argument: str, scope: ReferenceScope) -> ReferenceContent:
    name = argument
    match = _PREFIXED_NAME.fullmatch(argument)
    if match:
        places = [(match["place"] or "help").lower()]
        name = match["name"]
    elif scope.focus.language.startswith(_NPM_LANGUAGES):
        places = ["npm", "python", "help"]
    else:
        places = ["python", "npm", "help"]
    for place in places:
        content = await _find_in(place, name, scope)
        if content:
            return content
    searched = " or ".join(_PLACE_DESCRIPTIONS[place] for place in places)
    raise UsageError(f"{name} is not in {searched}.", "Check the name, install it, or activate its environment.")


async def _find_in(place: str, name: str, scope: ReferenceScope) -> ReferenceContent | None:
    if place == "help":
        tag_files = await wait_for_editor(scope.workspace.editor.help_indexes())
        return await asyncio.to_thread(_find_help_topic, name, tag_files, scope)
    if place == "python":
        return await asyncio.to_thread(packages.find_python_docs, name, scope)
    return await asyncio.to_thread(packages.find_npm_docs, name, scope)


def _find_help_topic(topic: str, tag_files: list[Path], scope: ReferenceScope) -> ReferenceContent | None:
    """Find a topic of Neovim's or a plugin's help by its exact name.

    :help would also take a similar name, but here that is more likely to be a package that is not installed.
    """
    indexes = []
    for tag_file in tag_files:
        help_dir = PackageDir(tag_file.parent, scope)
        indexes.append((help_dir, "\n" + help_dir.read(tag_file)))
    for tag in (topic, f"{topic}()", f"'{topic}'", f":{topic}"):
        for help_dir, index in indexes:
            entry = re.search(rf"\n{re.escape(tag)}\t([^\t\n]+)\t", index)
            if entry:
                lines = help_dir.read(help_dir.folder / entry[1]).split("\n")
                start = _topic_start(lines, tag)
                if start is not None:
                    text = "\n".join(lines[start : _topic_end(lines, start)])
                    return ReferenceContent(f":help {tag}", text.rstrip())
    return None


def _topic_start(lines: list[str], tag: str) -> int | None:
    definition = re.compile(rf"(?<!\S)\*{re.escape(tag)}\*(?!\S)")
    return next((index for index, line in enumerate(lines) if definition.search(line)), None)


def _topic_end(lines: list[str], start: int) -> int:
    """Return the index after the topic's last line.

    A file's tag covers the file, a heading's tag its chapter or section, and any other the text up to the next tag.
    """
    if start < _HELP_TITLE_LINES:
        return len(lines)
    is_chapter = lines[start - 1].startswith(_CHAPTER_RULE)
    is_heading = is_chapter or lines[start - 1].startswith(_SECTION_RULE)
    ending_rules = (_CHAPTER_RULE,) if is_chapter else (_CHAPTER_RULE, _SECTION_RULE)
    has_text = False
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if line.startswith(ending_rules):
            return index
        if _HELP_TAG.search(line):
            if has_text and not is_heading:
                return index
        elif line.strip():
            has_text = True
    return len(lines)


DOCS = ReferenceKind(name="Docs", argument="package", description="A dependency's docs, or :help", load=_load_docs)
