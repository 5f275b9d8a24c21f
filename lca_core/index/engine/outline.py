"""Find the definitions in a file from its syntax tree."""

import re
import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tree_sitter import Node

from lca_core.index.engine.grammars import FUNCTION_NODES, SCOPE_NODES, Grammar, parser_for

DefinitionKind = Literal["function", "type", "value", "scope"]
"""A scope, such as Rust's `impl`, holds definitions under a name that it does not define."""

_PARSE_SECONDS = 0.5
_PARSE_SECONDS_PER_BYTE = 3e-6
_READ_SIZE = 4096
_MAX_DEPTH = 40
_MAX_NAME_LENGTH = 200
_NAME_FIELDS = ("name", "declarator", "left", "property", "key")
_TYPE_ARGUMENTS = re.compile(r"<.*>|\[.*\]")
_SEPARATOR = re.compile(r"::|[.:]")
_NAME = re.compile(r"[\w$#~]+[?!=]?")
_NEEDS_BODY = ("_specifier", "mod_item")
"""Without a body, `struct a` or `mod a` only refers to a definition."""


class Definition(NamedTuple):
    name: str
    owner: str
    """The enclosing symbols, outermost first, joined by dots."""
    kind: DefinitionKind
    first: int
    last: int
    """Lines, from 1."""

    @property
    def symbol(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name


def find_definitions(text: str, grammar: Grammar) -> list[Definition]:
    """List the definitions in the order of the file, without those that are local to a function.

    None are found in a text that takes the parser too long, as thousands of unclosed comments do.
    """
    data = text.encode()
    deadline = time.thread_time() + _PARSE_SECONDS + _PARSE_SECONDS_PER_BYTE * len(data)
    finished_in_time = False

    def read(start: int, _: object) -> bytes:
        # An early end of the text stops the parser. Later, the tree calls this for the text of its nodes.
        if not finished_in_time and time.thread_time() >= deadline:
            return b""
        return data[start : start + _READ_SIZE]

    tree = parser_for(grammar).parse(read)
    finished_in_time = time.thread_time() < deadline
    return list(_walk(tree.root_node, grammar, (), 0)) if finished_in_time else []


def _walk(parent: Node, grammar: Grammar, owners: tuple[str, ...], depth: int) -> Iterator[Definition]:
    if depth >= _MAX_DEPTH:
        return
    for node in parent.named_children:
        kind = _kind_of(node, grammar, parent)
        names = _name_parts(node) if kind else []
        qualified = (*owners, *names)
        if kind and names:
            end_row, end_column = node.end_point
            # The node of a macro includes its line break, and so ends at the start of the next line.
            last = end_row + 1 if end_column else end_row
            yield Definition(qualified[-1], ".".join(qualified[:-1]), kind, node.start_point[0] + 1, last)
        if node.type in grammar.wrappers or (kind and kind != "function"):
            yield from _walk(node, grammar, qualified, depth + 1)


def _kind_of(node: Node, grammar: Grammar, parent: Node) -> DefinitionKind | None:
    node_type = node.type
    if node_type in grammar.functions:
        # In `class EXPORTED Shape {}`, the macro is taken for a type and the class for a function.
        declarator = node.child_by_field_name("declarator")
        return "type" if declarator and declarator.type == "identifier" else "function"
    if node_type in FUNCTION_NODES and parent.type == "export_statement":
        return "function"
    if node_type in grammar.types:
        if node_type.endswith(_NEEDS_BODY) and not node.child_by_field_name("body"):
            return None
        return "scope" if node_type in SCOPE_NODES else "type"
    if node_type not in grammar.values:
        return None
    if _assigns_function(node):
        return "function"
    # The entries of a table are data, and so are the variables of a callback.
    if node_type in ("pair", "field") or _in_callback(parent):
        return None
    return "value"


def _assigns_function(node: Node) -> bool:
    value = node.named_child(node.named_child_count - 1) if node.named_child_count else None
    if value and value.type == "expression_list" and value.named_child_count:
        value = value.named_child(0)
    if not value:
        return False
    if value.type in FUNCTION_NODES:
        return True
    # As in `const Button = forwardRef(() => …)`.
    arguments = value.child_by_field_name("arguments")
    if node.type != "variable_declarator" or not arguments or not arguments.named_child_count:
        return False
    return arguments.named_children[0].type in FUNCTION_NODES


def _in_callback(node: Node) -> bool:
    block = node.parent
    if not block:
        return False
    return block.type == "do_block" or (block.parent is not None and block.parent.type in FUNCTION_NODES)


def _name_parts(node: Node) -> list[str]:
    """Return the parts of a definition's name: two for `Shape::area` or `M.area`, and none if it is not plain."""
    named = node.child_by_field_name("name")
    if not named:
        if node.type in FUNCTION_NODES and node.parent and node.parent.type == "export_statement":
            return ["default"]
        named = _child_with_name(node)
    for _ in range(_MAX_DEPTH):
        if not named or not named.type.endswith(("declarator", "variable_list")):
            break
        named = _child_with_name(named)
    names = _split_name(named) if named else []
    receiver = node.child_by_field_name("receiver")
    if receiver and names:
        receiver_type = re.findall(r"(\w+)\W*$", _TYPE_ARGUMENTS.sub("", _text(receiver)))
        return receiver_type + names
    return names


def _child_with_name(node: Node) -> Node | None:
    for field in _NAME_FIELDS:
        child = node.child_by_field_name(field)
        if child:
            return child
    if node.type == "impl_item":
        return node.child_by_field_name("type")
    if node.named_child_count and node.type.endswith(("declarator", "assignment_statement")):
        return node.named_child(0)
    return None


def _split_name(node: Node) -> list[str]:
    if node.type in ("identifier", "operator"):
        return [_text(node)[:_MAX_NAME_LENGTH]]
    if node.end_byte - node.start_byte > _MAX_NAME_LENGTH or node.type.startswith(("subscript", "bracket", "element")):
        return []
    parts = _SEPARATOR.split(_TYPE_ARGUMENTS.sub("", _text(node)).strip("'\"&"))
    if not all(_NAME.fullmatch(part) for part in parts):
        return []
    return [part for part in parts if part not in ("prototype", "self", "this")]


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
