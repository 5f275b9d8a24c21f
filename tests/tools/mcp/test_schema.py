"""Names and schemas that every API takes."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lca_core.tools.mcp.schema import simplify_schema, tool_name

TEXT = {"type": "string"}
NUMBER = {"type": "integer"}
KINDS = ["string", "integer", "number", "boolean", "array", "object"]


def assert_acceptable(schema, top=True):
    assert schema.keys() <= {"type", "description", "enum", "items", "properties", "required"}
    assert schema["type"] in KINDS
    assert schema["type"] == "object" or not top
    assert all(isinstance(value, str) and value and schema["type"] == "string" for value in schema.get("enum", ()))
    assert ("items" in schema) == (schema["type"] == "array")
    assert ("properties" in schema) == (schema["type"] == "object")
    assert top or schema.get("properties", True)
    assert set(schema.get("required", ())) <= schema.get("properties", {}).keys()
    assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in schema.get("properties", ()))
    for part in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        assert_acceptable(part, top=False)


def simplify_property(part, **beside):
    return simplify_schema({"type": "object", "properties": {"a": part}, **beside}, str.strip)


@pytest.mark.parametrize(
    ("part", "offered"),
    [
        ({"anyOf": [TEXT, {"type": "null"}], "description": "Who"}, TEXT | {"description": "Who"}),
        ({"type": ["integer", "null"], "minimum": 1, "maximum": 2**53}, NUMBER | {"description": "(minimum 1)"}),
        ({"oneOf": [{"const": "x"}, {"enum": ["y"]}]}, TEXT | {"enum": ["x", "y"]}),
        ({"anyOf": [{"const": "x"}, TEXT]}, TEXT),
        ({"enum": [1, 2]}, NUMBER | {"description": "(one of 1, 2)"}),
        (TEXT | {"pattern": "^a", "format": "uri"}, TEXT | {"description": '(format "uri"; pattern "^a")'}),
        ({"type": "array"}, {"type": "array", "items": TEXT | {"description": "(any value, as JSON text)"}}),
        ({"type": "object", "additionalProperties": TEXT}, TEXT | {"description": "(object, as JSON text)"}),
        ({"allOf": [{"$ref": "#/$defs/n"}], "description": "How many"}, NUMBER | {"description": "How many"}),
    ],
)
def test_a_property_keeps_its_meaning(part, offered):
    assert simplify_property(part, **{"$defs": {"n": NUMBER}}).offered["properties"]["a"] == offered


def test_a_union_at_the_top_becomes_one_object():
    branches = [{"properties": {"kind": {"const": n}, n: TEXT}, "required": ["kind", n]} for n in ("url", "file")]
    properties = {"kind": TEXT | {"enum": ["url", "file"]}, "file": TEXT, "url": TEXT}
    wanted = {"type": "object", "properties": properties, "required": ["kind"]}
    assert json.dumps(simplify_schema({"anyOf": branches}, str).offered) == json.dumps(wanted)


def test_references_that_loop_or_multiply_end():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}
    shape = simplify_property({"$ref": "#/$defs/node"}, **{"$defs": {"node": node}})
    assert shape.restore({"a": {"next": '{"next": {}}'}}) == {"a": {"next": {"next": {}}}}
    levels = {str(n): {"properties": {k: {"$ref": f"#/$defs/{n + 1}"} for k in "abcdefghijkl"}} for n in range(20)}
    assert len(json.dumps(simplify_property({"$ref": "#/$defs/0"}, **{"$defs": levels}).offered)) < 200_000


@pytest.mark.parametrize(
    ("part", "sent", "restored"),
    [
        (TEXT, '{"b": 1}', {"a": '{"b": 1}'}),
        (NUMBER, "5", {"a": 5}),
        ({"type": "number"}, "NaN", {"a": "NaN"}),
        ({"type": ["string", "integer"]}, "5", {"a": "5"}),
        ({"anyOf": [TEXT, {"type": "array"}]}, '["x"]', {"a": ["x"]}),
        ({"type": "object"}, {"b": None}, {"a": {"b": None}}),
        ({}, "words", {"a": "words"}),
        (TEXT, None, {}),
        ({"type": ["string", "null"]}, None, {"a": None}),
    ],
)
def test_arguments_go_back_as_the_server_wants_them(part, sent, restored):
    assert simplify_property(part).restore({"a": sent}) == restored


KEYS = st.sampled_from(
    [
        "type",
        "properties",
        "items",
        "prefixItems",
        "required",
        "enum",
        "const",
        "anyOf",
        "allOf",
        "$ref",
        "description",
        "$a",
    ]
)
LEAVES = st.sampled_from([*KINDS, "null", "#", "#/properties/a", "#/anyOf/0", "$a", "", True, None, 1, 0.5])


@given(st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4)))
def test_any_schema_becomes_acceptable(part):
    assert_acceptable(simplify_property(part).offered)
    assert_acceptable(simplify_schema(part if isinstance(part, dict) else {}, str).offered)


@given(st.sets(st.tuples(*[st.text("a_.1 é", max_size=3) | st.text("ab_", min_size=60)] * 2), max_size=30))
def test_names_fit_and_never_meet(pairs):
    names = {tool_name(*pair) for pair in pairs}
    assert len(names) == len(pairs)
    assert all(re.fullmatch(r"[a-zA-Z][a-zA-Z0-9_-]{0,63}", name) for name in names)
