"""YAML from anyone, with the line of each key.

Every scalar is read as text and left for the schema to convert, so `off` and `1.10` mean what they say.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from lca_core.config.layer import FIX_HINT, ConfigNode, Layer, read_bounded
from lca_core.config.nesting import MAX_DEPTH, is_deeper
from lca_core.disk import decode_document
from lca_core.protocol.errors import SettingsError
from lca_core.protocol.text import fix_surrogates

MAX_VALUES = 20_000
"""Counting each use of an alias in full."""
_MAX_CHARACTERS = 4 * 1024 * 1024
_LITERAL = re.compile(r"true|false|-?(0|[1-9]\d{0,17})(\.\d+)?(e[-+]?\d{1,2})?", re.IGNORECASE | re.ASCII)
_BETWEEN_WORDS = re.compile(r"(?<=\S)[ \t]++|^[ \t]++(?=#|$)", re.MULTILINE)
NAMES = ("config.yaml", "config.yml")
_NULLS = ("", "~", "null", "Null", "NULL")


def load(name: str, folder: Path) -> Layer:
    """The config.yaml, or else config.yml, of a folder, in any letter case."""
    names = list(NAMES)
    with suppress(OSError):
        names = sorted((each for each in os.listdir(folder) if each.lower() in NAMES), key=_precedence)
    for path in map(folder.joinpath, names):
        if (data := read_bounded(path)) is not None:
            return _parse(name, path, data)
    return Layer(name, str(folder / "config.yaml"))


def _precedence(name: str) -> tuple[bool, str, str]:
    return not name.islower(), name.lower(), name


@lru_cache(maxsize=8)
def _parse(name: str, path: Path, data: bytes) -> Layer:
    return Layer.of(name, str(path), mapping(decode_document(data), str(path)).members)


def mapping(text: str, path: str) -> ConfigNode:
    """`path` names the text in errors. Raises SettingsError."""
    import yaml

    try:
        top = _Reader(path, yaml.parse(text.replace("\xa0", " "), yaml.BaseLoader)).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        at_tab = "'\\t'" in str(error.problem)
        # YAML allows a tab between words, but this parser does not.
        if at_tab and (spaced := _BETWEEN_WORDS.sub(lambda found: " " * len(found[0]), text)) != text:
            return mapping(spaced, path)
        why = "indent with spaces, not tabs" if at_tab else error.problem
        raise SettingsError(f"{path}, line {line}: {why}.", FIX_HINT) from None
    except yaml.YAMLError:
        raise SettingsError(f"{path} holds a control character.", FIX_HINT) from None
    except (ValueError, OverflowError):
        raise SettingsError(f"{path} holds an escape or a number that is out of range.", FIX_HINT) from None
    if not isinstance(top.value, dict | None):
        raise SettingsError(f"{path}, line {top.line}: expected lines of the form `key: value`.", FIX_HINT)
    return top


class _Reader:
    """Builds values from the parser's events, so that the limits hold before anything large exists."""

    def __init__(self, path: str, events: Iterator[Any]) -> None:
        self._path = path
        self._events = events
        self._anchors: dict[str, tuple[ConfigNode, int, int]] = {}
        self._values = self._characters = 0

    def document(self) -> ConfigNode:
        found = ConfigNode(None)
        for event in self._events:
            if type(event).__name__ == "DocumentStartEvent":
                entry = self._node(next(self._events), 0)
                if entry.value is not None and found.value is not None:
                    raise self._error(entry.line, "a second document begins here")
                found = found if entry.value is None else entry
        return found

    def _node(self, event: Any, depth: int) -> ConfigNode:
        kind, line = type(event).__name__, event.start_mark.line + 1
        values, characters = self._values, self._characters
        if depth > MAX_DEPTH:
            raise self._error(line, f"nested deeper than {MAX_DEPTH} levels")
        if kind == "AliasEvent":
            if event.anchor not in self._anchors:
                raise self._error(line, f"*{event.anchor} names no earlier anchor; quote text that begins with *")
            entry, values, characters = self._anchors[event.anchor]
            self._count(line, values, characters)
            if isinstance(entry.value, dict | list) and is_deeper(entry.value, MAX_DEPTH - depth):
                raise self._error(line, f"with its aliases expanded it is nested deeper than {MAX_DEPTH} levels")
            return entry
        self._count(line, 1 + depth, len(getattr(event, "value", "")))
        if kind == "ScalarEvent":
            value = None if not event.style and event.value in _NULLS else fix_surrogates(event.value)
            literal = not event.style and _LITERAL.fullmatch(event.value)
            entry = ConfigNode(value, line, typed=json.loads(event.value.lower()) if literal else value)
        else:
            children = []
            while not type(child := next(self._events)).__name__.endswith("EndEvent"):
                children.append(self._node(child, depth + 1))
            entry = (_sequence if kind == "SequenceStartEvent" else _mapping)(children, line)
        if event.anchor:
            self._anchors[event.anchor] = entry, self._values - values, self._characters - characters
        return entry

    def _count(self, line: int, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MAX_VALUES or self._characters > _MAX_CHARACTERS:
            raise self._error(line, f"with its aliases expanded it passes the limit of {MAX_VALUES:,} values or 4 MiB")

    def _error(self, line: int, why: str) -> SettingsError:
        return SettingsError(f"{self._path}, line {line}: {why}.", FIX_HINT)


def _sequence(children: list[ConfigNode], line: int) -> ConfigNode:
    return ConfigNode(
        [child.value for child in children], line, typed=[child.typed for child in children], items=tuple(children)
    )


def _mapping(children: list[ConfigNode], line: int) -> ConfigNode:
    own: list[tuple[str, ConfigNode]] = []
    merged: dict[str, ConfigNode] = {}
    for key, child in zip(children[::2], children[1::2], strict=True):
        sources = child.items or (child,)
        if key.value == "<<" and all(isinstance(source.value, dict) for source in sources):
            for source in sources:
                for name, entry in dict(source.members).items():
                    merged.setdefault(name, entry)
        else:
            own.append((str(key.value), replace(child, line=key.line)))
    names = dict(own)
    members = (*(member for member in merged.items() if member[0] not in names), *own)
    return ConfigNode({key: entry.value for key, entry in members}, line, members, {key: e.typed for key, e in members})
