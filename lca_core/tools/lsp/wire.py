"""The shapes of the Language Server Protocol that LCA reads, and its ways to count a line's characters."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt
from pydantic.alias_generators import to_camel

from lca_core.environment.files.text import split_lines, usual_ending
from lca_core.protocol.errors import ToolError

_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
# By their numbers in the protocol, from 1.
_KINDS = (
    *("file", "module", "namespace", "package", "class", "method", "property", "field", "constructor", "enum"),
    *("interface", "function", "variable", "constant", "string", "number", "boolean", "array", "object", "key"),
    *("null", "enum member", "struct", "event", "operator", "type parameter"),
)
# Lua has one empty table for an empty list and an empty object.
_EMPTY_AS_OBJECT = BeforeValidator(lambda value: value or {})
_EMPTY_AS_LIST = BeforeValidator(lambda value: value or [])


class WireModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, defer_build=True)


class Position(WireModel):
    line: NonNegativeInt
    character: NonNegativeInt


class Range(WireModel):
    start: Position
    end: Position


class ServerLocation(WireModel):
    """A `Location` or a `LocationLink`. That of a workspace symbol may have no range."""

    uri: str = Field(validation_alias=AliasChoices("uri", "targetUri"))
    range: Range | None = Field(None, validation_alias=AliasChoices("range", "targetSelectionRange"))


class ServerSymbol(WireModel):
    """A `DocumentSymbol`, which has ranges and children, or a `SymbolInformation`, which has a location."""

    name: str
    kind: int = 0
    container_name: str | None = None
    location: ServerLocation | None = None
    range: Range | None = None
    selection_range: Range | None = None
    children: Annotated[list["ServerSymbol"], _EMPTY_AS_LIST] = []

    @property
    def qualified_name(self) -> str:
        return f"{self.container_name}.{self.name}" if self.container_name else self.name

    @property
    def kind_name(self) -> str:
        return _KINDS[self.kind - 1] if 0 < self.kind <= len(_KINDS) else "symbol"


class MarkedText(WireModel):
    value: str
    language: str = ""


class Hover(WireModel):
    contents: str | MarkedText | list[str | MarkedText] | None = None


class ServerTextEdit(WireModel):
    range: Range
    new_text: str


class DocumentName(WireModel):
    uri: str


class DocumentEdit(WireModel):
    text_document: DocumentName
    edits: list[ServerTextEdit]


class FileOptions(WireModel):
    overwrite: bool | None = None
    ignore_if_exists: bool | None = None
    ignore_if_not_exists: bool | None = None


class FileOperation(WireModel):
    kind: Literal["create", "rename", "delete"]
    uri: str = Field(validation_alias=AliasChoices("uri", "oldUri"))
    new_uri: str = ""
    options: Annotated[FileOptions, _EMPTY_AS_OBJECT] = FileOptions()


class ChangeAnnotation(WireModel):
    label: str = ""
    needs_confirmation: bool | None = None


class WorkspaceEdit(WireModel):
    changes: Annotated[dict[str, list[ServerTextEdit]], _EMPTY_AS_OBJECT] = {}
    document_changes: Annotated[list[DocumentEdit | FileOperation], _EMPTY_AS_LIST] = []
    change_annotations: Annotated[dict[str, ChangeAnnotation], _EMPTY_AS_OBJECT] = {}

    @property
    def steps(self) -> list[DocumentEdit | FileOperation]:
        """What to do, in order. The protocol prefers `documentChanges` where there are both."""
        return self.document_changes or [
            DocumentEdit.model_validate({"textDocument": {"uri": uri}, "edits": edits})
            for uri, edits in self.changes.items()
        ]


class Replacement(NamedTuple):
    start: int
    end: int
    text: str


def as_list(result: Any) -> list[Any]:
    """Many methods answer with nothing, one item, or a list."""
    if not result:
        return []
    return result if isinstance(result, list) else [result]


def path_of(uri: str) -> Path | None:
    """Return None for a document that is no local file, such as a class in an archive."""
    from urllib.request import url2pathname

    if not uri.startswith("file:") or "%00" in uri or "\0" in uri:
        return None
    parts = urlsplit(uri)
    return Path(url2pathname(parts.path)) if parts.netloc in ("", "localhost") else None


def count_units(text: str) -> dict[str, int]:
    """Return the length of a text in each of the protocol's encodings."""
    return {name: len(text.encode(codec, "replace")) // size for name, (codec, size) in _UNITS.items()}


def column_of(line: str, character: int, encoding: str) -> int:
    """Turn a server's count into an index. A count past the end means the end."""
    if line.isascii():
        return min(character, len(line))
    codec, size = _UNITS[encoding]
    return len(line.encode(codec, "replace")[: character * size].decode(codec, "ignore"))


def locate_edits(text: str, edits: Sequence[ServerTextEdit], encoding: str) -> list[Replacement]:
    """Turn edits into places in `text`, in order, with its line endings. Raises ToolError if two overlap."""
    lines = split_lines(text)
    ending = usual_ending(lines)
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line.body) + len(line.ending))

    def offset(position: Position) -> int:
        if position.line >= len(lines):
            return len(text)
        return starts[position.line] + column_of(lines[position.line].body, position.character, encoding)

    located = [
        Replacement(offset(edit.range.start), offset(edit.range.end), re.sub(r"\r?\n", ending, edit.new_text))
        for edit in edits
    ]
    replacements: list[Replacement] = []
    for each in sorted(located, key=lambda each: (each.start, each.end)):
        if replacements and each == replacements[-1] and each.start < each.end:
            continue  # Some servers list a place twice.
        if each.end < each.start or (replacements and each.start < replacements[-1].end):
            raise ToolError("The language server sent edits that overlap.")
        replacements.append(each)
    return replacements


def apply_replacements(text: str, replacements: Sequence[Replacement]) -> str:
    parts = []
    position = 0
    for start, end, new_text in replacements:
        parts += [text[position:start], new_text]
        position = end
    return "".join(parts) + text[position:]
