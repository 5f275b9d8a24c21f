"""Use the offered tools to interpret a garbled tool name, or an argument that was written without a type."""

import re
from collections.abc import Sequence
from typing import Any

from lca_core.llm.parsing import literals
from lca_core.protocol.messages import Json, ToolSpec
from lca_core.protocol.text import fix_surrogates

MAX_NAME_LENGTH = 200
_MARKUP = re.compile(r"<\|channel\|>.*|</?[^<>=]*>|\[[A-Z_]+\]", re.DOTALL)
_NAMESPACES = {"functions", "function", "tools", "tool", "default_api", "call", "name", "to", "assistant", "json"}


class OfferedTools:
    """The tools that the request offered to the model."""

    def __init__(self, tools: Sequence[ToolSpec]) -> None:
        self.by_name = {tool.name: tool for tool in tools}

    def resolve_name(self, raw_name: str) -> str:
        """Return the name of the only tool that `raw_name` can mean, or else the name as it was written."""
        raw_name = fix_surrogates(raw_name.strip()[:MAX_NAME_LENGTH])
        if raw_name in self.by_name:
            return raw_name
        words: list[str] = re.findall(r"[\w-]+", _MARKUP.sub(" ", raw_name))
        words = [word for word in words if word in self.by_name or not _is_namespace_or_index(word)]
        if len(set(words)) == 1 and words[0] in self.by_name:
            return words[0]
        normalized = _normalize("".join(words))
        if not normalized:
            return raw_name
        # The name may be repeated, as in `read_fileread_file`.
        candidates = [name for name in self.by_name if not normalized.replace(_normalize(name), "")]
        return candidates[0] if len(candidates) == 1 else raw_name

    def has_tool(self, raw_name: str) -> bool:
        return self.resolve_name(raw_name) in self.by_name

    def get_properties(self, raw_name: str) -> Json:
        """Return the schema of each parameter of a tool. The result is empty for an unknown tool."""
        tool = self.by_name.get(self.resolve_name(raw_name))
        properties = tool.parameters.get("properties") if tool else None
        return properties if isinstance(properties, dict) else {}


def convert_to_schema_type(text: str, schema: object) -> Any:
    """Convert text to the type that a schema asks for. It stays text if the schema allows a string or has no type."""
    types = _allowed_types(schema)
    if "null" in types and text in ("null", "None"):
        return None
    if not types or "string" in types:
        return text
    try:
        # Without the space, a word at the end of the text would count as cut off.
        value, end = literals.read(text + " ")
    except literals.MalformedError:
        return text
    return text if text[end:].strip() else value


def _allowed_types(schema: object) -> list[object]:
    if not isinstance(schema, dict):
        return []
    declared = schema.get("type")
    if declared:
        return declared if isinstance(declared, list) else [declared]
    if "$ref" in schema:
        return ["object"]
    types: list[object] = ["string" if isinstance(value, str) else "number" for value in schema.get("enum") or ()]
    for keyword in ("anyOf", "oneOf", "allOf"):
        for subschema in schema.get(keyword) or ():
            types += _allowed_types(subschema)
    return types


def _is_namespace_or_index(word: str) -> bool:
    return word.isdigit() or word.lower() in _NAMESPACES


def _normalize(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
