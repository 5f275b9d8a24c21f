"""The offered tools, for making sense of a garbled name or of a value that was written without a type."""

import re
from collections.abc import Sequence
from typing import Any

from lca_core.llm.parsing import literals
from lca_core.protocol.messages import Json, ToolSpec
from lca_core.protocol.text import fix_surrogates

LONGEST_NAME = 200
_MARKUP = re.compile(r"<\|channel\|>.*|</?[^<>=]*>|\[[A-Z_]+\]", re.DOTALL)
_NAMESPACES = {"functions", "function", "tools", "tool", "default_api", "call", "name", "to", "assistant", "json"}


class Offered:
    def __init__(self, tools: Sequence[ToolSpec]) -> None:
        self.tools = {tool.name: tool for tool in tools}

    def name(self, written: str) -> str:
        """The one tool that it can mean, or else what was written."""
        written = fix_surrogates(written.strip()[:LONGEST_NAME])
        if written in self.tools:
            return written
        words: list[str] = re.findall(r"[\w-]+", _MARKUP.sub(" ", written))
        words = [word for word in words if word in self.tools or not (word.isdigit() or word.lower() in _NAMESPACES)]
        if len(set(words)) == 1 and words[0] in self.tools:
            return words[0]
        folded = _folded("".join(words))
        meant = [name for name in self.tools if folded and not folded.replace(_folded(name), "")]
        return meant[0] if len(meant) == 1 else written

    def knows(self, written: str) -> bool:
        return self.name(written) in self.tools

    def properties(self, name: str) -> Json:
        tool = self.tools.get(self.name(name))
        found = tool.parameters.get("properties") if tool else None
        return found if isinstance(found, dict) else {}


def typed(text: str, schema: object) -> Any:
    """Text stays as it is wherever the schema allows a string or says nothing."""
    types = _types(schema)
    if "null" in types and text in ("null", "None"):
        return None
    if not types or "string" in types:
        return text
    try:
        value, end = literals.read(text + " ")
    except literals.Malformed:
        return text
    return text if text[end:].strip() else value


def _types(schema: object) -> list[object]:
    if not isinstance(schema, dict):
        return []
    if given := schema.get("type"):
        return given if isinstance(given, list) else [given]
    if "$ref" in schema:
        return ["object"]
    choices = (choice for key in ("anyOf", "oneOf", "allOf") for choice in schema.get(key) or ())
    listed = ["string" if isinstance(value, str) else "number" for value in schema.get("enum") or ()]
    return [*listed, *(kind for choice in choices for kind in _types(choice))]


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
