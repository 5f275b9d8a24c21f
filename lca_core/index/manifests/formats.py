"""Parsers that give an empty document for a broken one, and accessors that give nothing for a wrong type."""

import json
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

# tomllib takes quadratic time and memory in the parts of a dotted key.
_ENDLESS_KEY = r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}"""
_JSON_STRING = r'("(?:[^"\\]|\\.)*+"?)'


def parse_toml(text: str) -> object:
    if not text or re.search(_ENDLESS_KEY, text):
        return None
    import tomllib

    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError):
        return None


def parse_json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def parse_jsonc(text: str) -> object:
    """JSON with comments and trailing commas."""
    text = re.sub(rf"(?s){_JSON_STRING}|//[^\n]*+|/\*.*?(?:\*/|\Z)", r"\1", text)
    return parse_json(re.sub(rf"(?s){_JSON_STRING}|,(?=\s*+[\]}}])", r"\1", text))


def parse_xml(text: str) -> "Element":
    from xml.etree import ElementTree

    # Entities can be declared only in a document type.
    try:
        return ElementTree.fromstring("<none/>" if "<!DOCTYPE" in text else text.lstrip())
    except (ElementTree.ParseError, ValueError):
        return ElementTree.Element("none")


def parse_ini(text: str) -> dict[str, dict[str, list[str]]]:
    """The lines of each value, by section and key. configparser takes quadratic time on long runs of spaces."""
    sections: dict[str, dict[str, list[str]]] = {}
    section: dict[str, list[str]] = {}
    value: list[str] = []
    for line in text.split("\n"):
        if not (bare := line.strip()) or bare[0] in "#;":
            continue
        if line[0] in " \t":
            value.append(bare)
        elif line[0] == "[":
            section, value = sections.setdefault(bare[1:].partition("]")[0], {}), []
        else:
            key, *value = re.split("[=:]", bare, maxsplit=1)
            section[key.strip()] = value
    return sections


def at(document: object, *keys: str) -> object:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def table(document: object, *keys: str) -> dict[str, object]:
    return value if isinstance(value := at(document, *keys), dict) else {}


def string(document: object, *keys: str) -> str:
    return value if isinstance(value := at(document, *keys), str) else ""


def strings(document: object, *keys: str) -> list[str]:
    value = at(document, *keys)
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
