"""A server's tool names and JSON Schemas, simplified to what every model API takes, and the way back for arguments.

One schema that an API refuses fails every request, so only `type` (a single name), `description`, `enum` (of
strings), `items`, `properties` and `required` go out. These are refused:

- OpenAI and Anthropic: a union at the top. OpenAI: an array without `items`. Anthropic: `$` or `[` in a key.
- Gemini: `$ref`, `additionalProperties`, lists of types, other enums, a missing type, an object with no properties.
- llama.cpp: most patterns, large bounds, a missing type. Ollama: a schema that is `true`, and `properties: []`.

Limits move into the description. A value that has no such schema is asked for as JSON text. A simplified name depends
only on the original, so it never changes.
"""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lca_core.config.nesting import MAX_DEPTH, load_json
from lca_core.protocol.json_fields import dict_at, list_at
from lca_core.protocol.messages import Json

_MAX_NAME_LENGTH = 64
_MAX_SERVER_PREFIX_LENGTH = 16
_DIGEST_LENGTH = 8
_PLAIN_SERVER_NAME = re.compile(r"[A-Za-z](_?[A-Za-z0-9-])*")
_PLAIN_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]+")
_PLAIN_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")

_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
_COMBINING_KEYWORDS = ("$ref", "allOf", "anyOf", "oneOf")
_LIMIT_KEYWORDS = (
    "format",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "default",
)
_MAX_LIMIT_NOTE_LENGTH = 120
_MEANINGLESS_BOUND = 2**31 - 1
_MAX_SCHEMA_DEPTH = 6
_MAX_REF_PATH_LENGTH = 4 * _MAX_SCHEMA_DEPTH
_MAX_NODES = 2_000
_MAX_ALTERNATIVES = 200

_RefPath = tuple[str, ...]
"""The `$ref`s that led to a schema, with an empty string for each step into `allOf`, `anyOf` or `oneOf`."""
_ROOT_PATH: _RefPath = ("#",)


def tool_name(server: str, tool: str) -> str:
    """Return `server__tool` if that is a valid name, or else a similar name with a digest.

    The two forms cannot collide, because only the first has `__`.
    """
    name = f"{server}__{tool}"
    if _PLAIN_SERVER_NAME.fullmatch(server) and _PLAIN_TOOL_NAME.fullmatch(tool) and len(name) <= _MAX_NAME_LENGTH:
        return name
    return _name_with_digest(f"{server[:_MAX_SERVER_PREFIX_LENGTH]}_{tool}", [server, tool])


def _argument_name(name: str) -> str:
    return name if _PLAIN_ARGUMENT_NAME.fullmatch(name) else _name_with_digest(name, name)


def _name_with_digest(text: str, original: object) -> str:
    digest = hashlib.sha256(json.dumps(original).encode()).hexdigest()[:_DIGEST_LENGTH]
    words = re.findall("[A-Za-z0-9]+", text)
    # Gemini wants a letter first.
    if not words or not words[0][0].isalpha():
        words.insert(0, "mcp")
    readable_part = "_".join(words)[: _MAX_NAME_LENGTH - _DIGEST_LENGTH - 1].rstrip("_")
    return f"{readable_part}_{digest}"


@dataclass(frozen=True, slots=True)
class SimplifiedSchema:
    offered: Json
    """The schema that the model is sent."""
    types: frozenset[str]
    """The JSON types that the server takes."""
    fields: dict[str, tuple[str, "SimplifiedSchema"]] = field(default_factory=dict)
    """For an object: by the name that the model sees, the server's name and the schema of each property."""
    item: "SimplifiedSchema | None" = None
    """For an array: the schema of its items."""

    def restore(self, value: Any) -> Any:
        """Convert a value from the model into what the server expects."""
        if isinstance(value, str):
            value = self._decode_json_text(value)
        if isinstance(value, list) and self.item:
            return [self.item.restore(item) for item in value]
        if isinstance(value, dict):
            return self._restore_object(value)
        return value

    def _restore_object(self, value: Json) -> Json:
        restored = {}
        for key, item in value.items():
            if key not in self.fields:
                restored[key] = item
                continue
            server_name, schema = self.fields[key]
            # Models write null for an argument that they mean to leave out.
            if item is not None or "null" in schema.types:
                restored[server_name] = schema.restore(item)
        return restored

    def _decode_json_text(self, text: str) -> Any:
        # Where the server takes text or a number, "5" is good as it is.
        asks_for_text = "string" in self.types and not _is_any_type(self.types)
        if asks_for_text and not text.lstrip().startswith(("{", "[")):
            return text
        with suppress(ValueError):
            value = load_json(text, MAX_DEPTH)
            json.dumps(value, allow_nan=False)  # Raises for NaN and infinity.
            if any(type(value) in _JSON_TYPES[name] for name in self.types):
                return value
        return text


def simplify_schema(schema: Json, clean_description: Callable[[str], str]) -> SimplifiedSchema:
    """Simplify a tool's input schema. Every description passes through `clean_description`."""
    simplifier = _SchemaSimplifier(schema, clean_description)
    alternatives = simplifier.expand(schema, _ROOT_PATH)
    objects = [alternative.schema for alternative in alternatives if "object" in _types_of(alternative.schema)]
    return simplifier.merge_objects(objects, _ROOT_PATH, depth=0)


class _SchemaAlternative(NamedTuple):
    schema: Json
    """It has none of the combining keywords at its top."""
    path: _RefPath


@dataclass(eq=False, slots=True)
class _SchemaSimplifier:
    root: Json
    clean_description: Callable[[str], str]
    node_count: int = 0

    def expand(self, schema: Any, path: _RefPath) -> list[_SchemaAlternative]:
        """Resolve the combining keywords into plain schemas, of which a value must fit one."""
        self.node_count += 1
        if not isinstance(schema, dict) or self.node_count > _MAX_NODES or len(path) > _MAX_REF_PATH_LENGTH:
            return [_SchemaAlternative({}, path)]
        plain = {key: value for key, value in schema.items() if key not in _COMBINING_KEYWORDS}
        alternatives = [_SchemaAlternative(plain, path)]
        for constraint in self._expand_constraints(schema, path):
            alternatives = [
                _SchemaAlternative(_merge(outer.schema, inner.schema), outer.path + inner.path[len(path) :])
                for outer in alternatives
                for inner in constraint
            ][:_MAX_ALTERNATIVES]
        return alternatives

    def _expand_constraints(self, schema: Json, path: _RefPath) -> list[list[_SchemaAlternative]]:
        """Return lists of alternatives. A value must fit one alternative of every list."""
        inner_path = (*path, "")
        constraints = [self.expand(part, inner_path) for part in list_at(schema, "allOf")]
        for keyword in ("anyOf", "oneOf"):
            parts = list_at(schema, keyword)
            if parts:
                constraints.append([alternative for part in parts for alternative in self.expand(part, inner_path)])
        ref = schema.get("$ref")
        if isinstance(ref, str):
            target = self._resolve_ref(ref)
            if ref in path and isinstance(target, dict):  # The schema is recursive.
                target = {"type": target.get("type")}
            constraints.append(self.expand(target, (*path, ref)))
        return constraints

    def merge_objects(self, choices: list[Json], path: _RefPath, depth: int) -> SimplifiedSchema:
        """Build one object that has the properties of all the choices, and requires what all of them require."""
        properties: dict[str, list[Any]] = {}
        for choice in choices:
            for name, schema in dict_at(choice, "properties").items():
                variants = properties.setdefault(name, [])
                if schema not in variants:
                    variants.append(schema)
        required = set(properties)
        for choice in choices:
            required &= {name for name in list_at(choice, "required") if isinstance(name, str)}
        fields = {}
        # Sorted, since some servers list them in another order at each start.
        for name in sorted(properties, key=lambda name: (name not in required, name)):
            fields[_argument_name(name)] = (name, self._simplify({"anyOf": properties[name]}, path, depth + 1))
        offered: Json = {"type": "object", "properties": {key: schema.offered for key, (_, schema) in fields.items()}}
        if required:
            offered["required"] = [key for key, (name, _) in fields.items() if name in required]
        return SimplifiedSchema(offered, frozenset(["object"]), fields)

    def _simplify(self, schema: Any, path: _RefPath, depth: int) -> SimplifiedSchema:
        alternatives = self.expand(schema, path)
        path = tuple(dict.fromkeys(ref for alternative in alternatives for ref in alternative.path if ref))
        schemas = [alternative.schema for alternative in alternatives]
        types = frozenset(name for choice in schemas for name in _types_of(choice))
        choices = [choice for choice in schemas if _types_of(choice) != {"null"}] or [{}]
        main_types = _main_types(types)

        notes = []
        simplified = self._simplify_structure(choices, types, path, depth)
        if simplified is None:
            simplified = SimplifiedSchema({"type": "string"}, types)
            expected = "any value" if _is_any_type(types) else " or ".join(main_types)
            notes.append(f"{expected}, as JSON text")
        if len(choices) == 1:
            notes += _describe_limits(choices[0])
        values = _allowed_values(choices)
        if values and main_types == ["string"] and all(isinstance(value, str) and value for value in values):
            simplified.offered["enum"] = list(dict.fromkeys(values))
        elif values:
            notes.append(f"one of {', '.join(map(_format_json, values))}")
        description = self._build_description(choices, notes)
        if description:
            simplified.offered["description"] = description
        return simplified

    def _simplify_structure(
        self, choices: list[Json], types: frozenset[str], path: _RefPath, depth: int
    ) -> SimplifiedSchema | None:
        """Return the type, with its properties or items. Return None if the value must be asked for as JSON text."""
        main_types = _main_types(types)
        if len(main_types) != 1:
            return None
        main_type = main_types[0]
        if main_type not in ("object", "array"):
            return SimplifiedSchema({"type": main_type}, types)
        if depth >= _MAX_SCHEMA_DEPTH:
            return None
        if main_type == "object":
            merged = self.merge_objects(choices, path, depth)
            return SimplifiedSchema(merged.offered, types, merged.fields) if merged.fields else None
        item_schemas = [schema for choice in choices for schema in _item_schemas(choice)]
        item_schema = item_schemas[0] if len(item_schemas) == 1 else {"anyOf": item_schemas}
        item = self._simplify(item_schema, path, depth + 1)
        return SimplifiedSchema({"type": "array", "items": item.offered}, types, item=item)

    def _build_description(self, choices: list[Json], notes: list[str]) -> str:
        descriptions = [choice["description"] for choice in choices if isinstance(choice.get("description"), str)]
        description = descriptions[0] if descriptions else ""
        if notes:
            description += f" ({'; '.join(notes)})"
        return self.clean_description(description)

    def _resolve_ref(self, ref: str) -> Any:
        """Follow a JSON pointer into the root. Nothing is fetched: a reference to another document allows any value."""
        if not re.match("#(/|$)", ref):
            return None
        node: Any = self.root
        for step in ref.split("/")[1:]:
            if isinstance(node, list):
                node = {str(index): item for index, item in enumerate(node)}
            if not isinstance(node, dict):
                return None
            node = node.get(step.replace("~1", "/").replace("~0", "~"))
        return node


def _merge(outer: Json, inner: Json) -> Json:
    """Combine two schemas that a value must both fit."""
    merged = inner | outer
    properties = dict_at(outer, "properties") | dict_at(inner, "properties")
    if properties:
        merged["properties"] = properties
    merged["required"] = list_at(outer, "required") + list_at(inner, "required")
    return merged


def _types_of(schema: Json) -> set[str]:
    """Return the JSON types that a plain schema allows."""
    declared = list_at(schema, "type") or [schema.get("type")]
    types = {name for name in _JSON_TYPES if name in declared} or _infer_types(schema)
    if schema.get("nullable") is True:
        types.add("null")
    return types


def _infer_types(schema: Json) -> set[str]:
    types = set()
    if "properties" in schema:
        types.add("object")
    if "items" in schema:
        types.add("array")
    if not types:
        types = {_type_of_value(value) for value in _enum_values(schema)}
    return types or set(_JSON_TYPES)


def _type_of_value(value: Any) -> str:
    return next(name for name, python_types in _JSON_TYPES.items() if type(value) in python_types)


def _is_any_type(types: frozenset[str]) -> bool:
    return len(types) == len(_JSON_TYPES)


def _main_types(types: frozenset[str]) -> list[str]:
    """Sort the types, without null, and without integer where number covers it."""
    redundant = {"null", "integer"} if "number" in types else {"null"}
    return sorted(types - redundant)


def _describe_limits(schema: Json) -> list[str]:
    notes = []
    for keyword in _LIMIT_KEYWORDS:
        value = schema.get(keyword)
        # Zod gives every integer the bounds of a double, which say nothing.
        if value is None or (isinstance(value, int | float) and abs(value) >= _MEANINGLESS_BOUND):
            continue
        note = f"{keyword} {_format_json(value)}"
        if len(note) <= _MAX_LIMIT_NOTE_LENGTH:
            notes.append(note)
    return notes


def _allowed_values(choices: list[Json]) -> list[Any]:
    """Return the values other than null that the choices list. The list is empty unless every choice lists some."""
    if not all(_enum_values(choice) for choice in choices):
        return []
    return [value for choice in choices for value in _enum_values(choice) if value is not None]


def _enum_values(schema: Json) -> list[Any]:
    return [schema["const"]] if "const" in schema else list_at(schema, "enum")


def _item_schemas(schema: Json) -> list[Any]:
    return list_at(schema, "prefixItems") or list_at(schema, "items") or [schema.get("items")]


def _format_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
