"""The definitions in a file, from its syntax tree."""

import re
import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tree_sitter import Node

from lca_core.index.engine.grammars import EXTENSIONS, FUNCTION_VALUES, Grammar, parser_for

Kind = Literal["function", "type", "value", "extension"]

_SECONDS, _SECONDS_A_BYTE, _PIECE = 0.5, 3e-6, 4096
_DEEPEST = 40
_LONGEST_NAME = 200
_NAME_FIELDS = ("name", "declarator", "left", "property", "key")
_ARGUMENTS = re.compile(r"<.*>|\[.*\]")
_SEPARATOR = re.compile(r"::|[.:]")
_NAME = re.compile(r"[\w$#~]+[?!=]?")
_BODILESS = ("_specifier", "mod_item")


class Definition(NamedTuple):
    name: str
    owner: str
    """The enclosing symbols, outermost first, joined by dots."""
    kind: Kind
    first: int
    last: int
    """Lines, from 1."""

    @property
    def symbol(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name


def definitions(text: str, grammar: Grammar) -> list[Definition]:
    """In the order of the file. What is local to a function is left out.

    None are found in a text that takes the parser too long, as thousands of unclosed comments do.
    """
    data = text.encode()
    deadline = time.thread_time() + _SECONDS + _SECONDS_A_BYTE * len(data)

    def read(start: int, _: object) -> bytes:
        return data[start : start + _PIECE] if parsed or time.thread_time() < deadline else b""

    parsed = False
    tree = parser_for(grammar).parse(read)
    parsed = time.thread_time() < deadline
    return list(_within(tree.root_node, grammar, (), 0)) if parsed else []


def _within(parent: Node, grammar: Grammar, owners: tuple[str, ...], depth: int) -> Iterator[Definition]:
    for node in parent.named_children if depth < _DEEPEST else ():
        inner = owners
        if (kind := _kind(node, grammar, parent)) and (names := _names(node)):
            inner = (*owners, *names)
            # The node of a macro takes in its line break.
            last = node.end_point[0] + bool(node.end_point[1])
            yield Definition(inner[-1], ".".join(inner[:-1]), kind, node.start_point[0] + 1, last)
        if node.type in grammar.wrappers or (kind and kind != "function"):
            yield from _within(node, grammar, inner, depth + 1)


def _kind(node: Node, grammar: Grammar, parent: Node) -> Kind | None:
    shape = node.type
    if shape in grammar.functions:
        # In `class EXPORTED Shape {}`, the macro is taken for a type and the class for a function.
        declarator = node.child_by_field_name("declarator")
        return "type" if declarator and declarator.type == "identifier" else "function"
    if shape in FUNCTION_VALUES and parent.type == "export_statement":
        return "function"
    if shape in grammar.types:
        if shape.endswith(_BODILESS) and not node.child_by_field_name("body"):
            return None
        return "extension" if shape in EXTENSIONS else "type"
    if shape not in grammar.values:
        return None
    value = node.named_child(node.named_child_count - 1) if node.named_child_count else None
    if value and value.type == "expression_list" and value.named_child_count:
        value = value.named_child(0)
    if value and (value.type in FUNCTION_VALUES or (shape == "variable_declarator" and _wraps_function(value))):
        return "function"
    # The entries of a table are data, and so are the variables of a callback.
    return None if shape in ("pair", "field") or _in_callback(parent) else "value"


def _wraps_function(node: Node) -> bool:
    """As `forwardRef(() => …)` does."""
    arguments = node.child_by_field_name("arguments")
    return bool(arguments and arguments.named_child_count and arguments.named_children[0].type in FUNCTION_VALUES)


def _in_callback(node: Node) -> bool:
    block = node.parent
    return bool(block and (block.type == "do_block" or (block.parent and block.parent.type in FUNCTION_VALUES)))


def _names(node: Node) -> list[str]:
    """`Shape::area` and `M.area` have two. Empty if it has no plain name."""
    named = node.child_by_field_name("name") or node
    if named is node and node.type in FUNCTION_VALUES and node.parent and node.parent.type == "export_statement":
        return ["default"]
    for _ in range(_DEEPEST):
        if named is not node and not named.type.endswith(("declarator", "variable_list")):
            break
        found = next(filter(None, map(named.child_by_field_name, _NAME_FIELDS)), None)
        if not found and named.type == "impl_item":
            found = named.child_by_field_name("type")
        elif not found and named.named_child_count and named.type.endswith(("declarator", "assignment_statement")):
            found = named.named_child(0)
        if not found:
            return []
        named = found
    names = _parts(named)
    if (receiver := node.child_by_field_name("receiver")) and names:
        return [*re.findall(r"(\w+)\W*$", _ARGUMENTS.sub("", _text(receiver))), *names]
    return names


def _parts(node: Node) -> list[str]:
    if node.type in ("identifier", "operator"):
        return [_text(node)[:_LONGEST_NAME]]
    if node.end_byte - node.start_byte > _LONGEST_NAME or node.type.startswith(("subscript", "bracket", "element")):
        return []
    parts = _SEPARATOR.split(_ARGUMENTS.sub("", _text(node)).strip("'\"&"))
    named = all(map(_NAME.fullmatch, parts))
    return [part for part in parts if part not in ("prototype", "self", "this")] if named else []


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
