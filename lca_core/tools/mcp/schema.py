"""A server's JSON Schema, cut down to what every model API takes, and the way back for a call's arguments.

One schema that an API refuses fails every request, so only `type` (a single name), `description`, `enum` (of
strings), `items`, `properties` and `required` go out. These are refused:

- OpenAI and Anthropic: a union at the top. OpenAI: an array without `items`. Anthropic: `$` or `[` in a key.
- Gemini: `$ref`, `additionalProperties`, lists of types, other enums, a missing type, an object with no properties.
- llama.cpp: most patterns, large bounds, a missing type. Ollama: a schema that is `true`, and `properties: []`.

Limits move into the description. A value that has no such schema is asked for as JSON text.
"""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from lca_core.config.nesting import MAX_DEPTH, load_json
from lca_core.protocol.messages import Json
from lca_core.tools.mcp.names import argument_name

_KINDS: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
_LIMITS = (
    *("format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems", "default"),
)
_LONGEST_LIMIT = 120
_HUGE = 2**31 - 1
_DEEPEST = 6
_MOST_NODES = 2_000


@dataclass(frozen=True, slots=True)
class Shape:
    offered: Json
    kinds: frozenset[str]
    """The types that the server takes."""
    fields: dict[str, tuple[str, "Shape"]] = field(default_factory=dict)
    """By offered name, each with the server's name for it."""
    item: "Shape | None" = None

    def restore(self, value: Any) -> Any:
        """What the model gave, as the server expects it."""
        if isinstance(value, str):
            value = self._decoded(value)
        if isinstance(value, list) and self.item:
            return [self.item.restore(item) for item in value]
        if not isinstance(value, dict):
            return value
        restored = {}
        for key, item in value.items():
            name, shape = self.fields.get(key, (key, None))
            if item is not None or not shape or "null" in shape.kinds:
                restored[name] = shape.restore(item) if shape else item
        return restored

    def _decoded(self, text: str) -> Any:
        # Where the server takes text or a number, "5" is good as it is.
        if "string" in self.kinds and len(self.kinds) < len(_KINDS) and not text.lstrip().startswith(("{", "[")):
            return text
        with suppress(ValueError):
            json.dumps(value := load_json(text, MAX_DEPTH), allow_nan=False)
            if any(type(value) in _KINDS[kind] for kind in self.kinds):
                return value
        return text


def shape_of(schema: Json, describe: Callable[[str], str]) -> Shape:
    """Every description passes through `describe`."""
    cutter = _Cutter(schema, describe)
    choices = [choice for choice, _ in cutter.choices(schema, ("#",)) if "object" in _kinds(choice)]
    return cutter.record(choices, ("#",), 0)


@dataclass(eq=False, slots=True)
class _Cutter:
    root: Json
    describe: Callable[[str], str]
    nodes: int = 0

    def choices(self, schema: Any, path: tuple[str, ...]) -> list[tuple[Json, tuple[str, ...]]]:
        """The plain schemas of which a value must fit one, each with the references that led to it."""
        self.nodes += 1
        if not isinstance(schema, dict) or self.nodes > _MOST_NODES or len(path) > 4 * _DEEPEST:
            return [({}, path)]
        own = {key: value for key, value in schema.items() if key not in ("$ref", "allOf", "anyOf", "oneOf")}
        found = [(own, path)]
        groups = [[part] for part in _listed(schema, "allOf")] + [_listed(schema, "anyOf"), _listed(schema, "oneOf")]
        followed = [[c for part in group for c in self.choices(part, (*path, ""))] for group in groups if group]
        if isinstance(ref := schema.get("$ref"), str):
            target = self._target(ref)
            if ref in path and isinstance(target, dict):
                target = {"type": target.get("type")}
            followed.append(self.choices(target, (*path, ref)))
        for options in followed:
            found = [(_both(a, b), (*p, *q[len(path) :])) for a, p in found for b, q in options][:200]
        return found

    def shape(self, schema: Any, path: tuple[str, ...], depth: int) -> Shape:
        found = self.choices(schema, path)
        path = tuple(dict.fromkeys(ref for _, refs in found for ref in refs if ref))
        kinds = frozenset(kind for choice, _ in found for kind in _kinds(choice))
        choices = [choice for choice, _ in found if _kinds(choice) != {"null"}] or [{}]
        solid = sorted(kinds - {"null"} - ({"integer"} if "number" in kinds else set()))
        values = [value for choice in choices for value in _values(choice) if value is not None]
        values = values if all(map(_values, choices)) else []
        notes = _limits(choices[0]) if len(choices) == 1 else []
        shape = Shape({"type": solid[0] if len(solid) == 1 else "string"}, kinds)
        if solid == ["object"] and depth < _DEEPEST and (record := self.record(choices, path, depth)).fields:
            shape = Shape(record.offered, kinds, record.fields)
        elif solid == ["array"] and depth < _DEEPEST:
            items = [part for choice in choices for part in _items(choice)]
            item = self.shape(items[0] if len(items) == 1 else {"anyOf": items}, path, depth + 1)
            shape = Shape({"type": "array", "items": item.offered}, kinds, item=item)
        elif solid in (["object"], ["array"]) or len(solid) != 1:
            shape.offered["type"] = "string"
            notes.insert(0, f"{'any value' if len(kinds) == len(_KINDS) else ' or '.join(solid)}, as JSON text")
        if values and solid == ["string"] and all(isinstance(value, str) and value for value in values):
            shape.offered["enum"] = list(dict.fromkeys(values))
        elif values:
            notes.append(f"one of {', '.join(map(_json, values))}")
        said = next((text for choice in choices if isinstance(text := choice.get("description"), str)), "")
        if description := self.describe(f"{said} ({'; '.join(notes)})" if notes else said):
            shape.offered["description"] = description
        return shape

    def record(self, choices: list[Json], path: tuple[str, ...], depth: int) -> Shape:
        """One object that has the properties of all the choices, and requires what all of them require."""
        properties: dict[str, list[Any]] = {}
        for choice in choices:
            for name, part in _properties(choice).items():
                if part not in properties.setdefault(name, []):
                    properties[name].append(part)
        demands = ({name for name in _listed(choice, "required") if isinstance(name, str)} for choice in choices)
        required = set(properties).intersection(*demands)
        # Sorted, since some servers list them in another order at each start.
        names = sorted(properties, key=lambda name: (name not in required, name))
        fields = {argument_name(n): (n, self.shape({"anyOf": properties[n]}, path, depth + 1)) for n in names}
        offered: Json = {"type": "object", "properties": {key: shape.offered for key, (_, shape) in fields.items()}}
        if required:
            offered["required"] = [key for key, (name, _) in fields.items() if name in required]
        return Shape(offered, frozenset(["object"]), fields)

    def _target(self, ref: str) -> Any:
        """Nothing is fetched: a reference to another document allows any value."""
        place: Any = self.root if re.match("#(/|$)", ref) else None
        for step in ref.split("/")[1:]:
            within = {str(n): item for n, item in enumerate(place)} if isinstance(place, list) else place
            place = within.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(within, dict) else None
        return place


def _both(outer: Json, inner: Json) -> Json:
    merged = inner | outer
    if properties := _properties(outer) | _properties(inner):
        merged["properties"] = properties
    return merged | {"required": _listed(outer, "required") + _listed(inner, "required")}


def _kinds(schema: Json) -> set[str]:
    named = {kind for kind in _KINDS if kind in (_listed(schema, "type") or [schema.get("type")])}
    implied = {kind for kind, key in (("object", "properties"), ("array", "items")) if key in schema}
    shown = {next(kind for kind, types in _KINDS.items() if type(value) in types) for value in _values(schema)}
    return (named or implied or shown or set(_KINDS)) | ({"null"} if schema.get("nullable") is True else set())


def _limits(schema: Json) -> list[str]:
    # Zod gives every integer the bounds of a double, which say nothing.
    said = ((key, schema[key]) for key in _LIMITS if schema.get(key) is not None)
    notes = (f"{key} {_json(v)}" for key, v in said if not (isinstance(v, int | float) and abs(v) >= _HUGE))
    return [note for note in notes if len(note) <= _LONGEST_LIMIT]


def _items(schema: Json) -> Iterable[Any]:
    return _listed(schema, "prefixItems") or _listed(schema, "items") or [schema.get("items")]


def _values(schema: Json) -> list[Any]:
    return [schema["const"]] if "const" in schema else _listed(schema, "enum")


def _properties(schema: Json) -> Json:
    return found if isinstance(found := schema.get("properties"), dict) else {}


def _listed(schema: Json, key: str) -> list[Any]:
    return found if isinstance(found := schema.get(key), list) else []


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
