"""The one-line faults that can be put into the functions of a Python or JavaScript file."""

from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from lca_core.index.engine.grammars import FUNCTION_NODES, GRAMMARS, parser_for
from lca_core.index.roles import extension_of

_FUNCTIONS = FUNCTION_NODES | {"function_declaration", "method_definition"}
_OPERATIONS = (
    "binary_operator",
    "boolean_operator",
    "comparison_operator",
    "augmented_assignment",
    "binary_expression",
    "augmented_assignment_expression",
)
_OPERATOR_PAIRS = ("< <=", "> >=", "== !=", "=== !==", "+ -", "+= -=", "* /", "and or", "&& ||")
_OPERATORS = {old: new for pair in map(str.split, _OPERATOR_PAIRS) for old, new in (pair, reversed(pair))}
_CONSTANTS = {"0": "1", "1": "0", "2": "1", "True": "False", "False": "True", "true": "false", "false": "true"}
_ARGUMENT_LISTS = ("argument_list", "arguments")


@dataclass(frozen=True, slots=True)
class Mutation:
    path: str
    kind: str
    line: int
    start: int
    end: int
    """Offsets in bytes."""
    replacement: str

    def apply(self, data: bytes) -> bytes:
        return data[: self.start] + self.replacement.encode() + data[self.end :]


def find_mutations(path: str, data: bytes) -> list[Mutation]:
    tree = parser_for(GRAMMARS[extension_of(path)]).parse(data)
    return [
        Mutation(path, kind, node.start_point[0] + 1, node.start_byte, node.end_byte, replacement)
        for node in _nodes_in_functions(tree.root_node, is_inside=False)
        if node.start_point[0] == node.end_point[0]
        for kind, replacement in _replacements(node)
    ]


def _nodes_in_functions(parent: Node, is_inside: bool) -> Iterator[Node]:
    for node in parent.children:
        if is_inside:
            yield node
        is_body = parent.type in _FUNCTIONS and node == parent.child_by_field_name("body")
        yield from _nodes_in_functions(node, is_inside or is_body)


def _replacements(node: Node) -> Iterator[tuple[str, str]]:
    """Yield each kind of fault that fits a node, with the node's new text."""
    text = _text(node)
    parent_type = node.parent.type if node.parent else ""
    if node.type in _OPERATORS and parent_type in _OPERATIONS:
        yield "operator", _OPERATORS[node.type]
    if node.type in ("integer", "number", "true", "false") and text in _CONSTANTS:
        yield "constant", _CONSTANTS[text]
    if node.type == "not_operator" or (node.type == "unary_expression" and text.startswith("!")):
        yield "negation", _text(node.children[-1])
    if node.type in _OPERATIONS and text.endswith((" + 1", " - 1")):
        yield "off by one", _text(node.children[0])
    if node.type in _ARGUMENT_LISTS and [child.type for child in node.named_children] == ["identifier"] * 2:
        first, second = map(_text, node.named_children)
        yield "arguments", f"({second}, {first})"


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
