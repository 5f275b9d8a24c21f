"""Checking the result of LCA's own parser against tree-sitter-bash.

A clean tree alone proves little. With no error, the grammar misses backticks in a heredoc or in `${x:-…}`, `$(…)` in a
`<<-` heredoc, a name split by backslash-newline, a line that starts with a backslash, the second of two backtick
substitutions, and the newline after some pipelines.
"""

import re
from functools import cache
from typing import TYPE_CHECKING

from lca_core.environment.sandbox.policy.limits import MAX_CERTAIN_LENGTH, MAX_CERTAIN_PIPES
from lca_core.environment.sandbox.policy.parser import ParsedScript

if TYPE_CHECKING:
    from tree_sitter import Language, Node

STRUCTURE = {"program", "list", "pipeline", "subshell", "compound_statement", "negated_command", "comment"}
CONTROL = {"if_statement", "elif_clause", "else_clause", "while_statement", "for_statement", "do_group"}
COMMANDS = {"command", "command_name", "variable_assignment", "variable_assignments", "redirected_statement"}
BUILTINS = {"declaration_command", "unset_command", "test_command"}
TESTS = {"unary_expression", "binary_expression", "test_operator"}
REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
REDIRECT_PARTS = {"file_descriptor", "heredoc_start", "heredoc_body", "heredoc_content", "heredoc_end"}
WORDS = {"word", "number", "string", "string_content", "raw_string", "ansi_c_string", "concatenation"}
EXPANSIONS = {"simple_expansion", "expansion", "variable_name", "special_variable_name", "brace_expression"}
SUBSTITUTIONS = {"command_substitution", "process_substitution"}
TRUSTED = STRUCTURE.union(
    CONTROL, COMMANDS, BUILTINS, TESTS, REDIRECTS, REDIRECT_PARTS, WORDS, EXPANSIONS, SUBSTITUTIONS
)
# Arithmetic, and operators such as `${x@P}`, run the commands that a variable's value holds.
UNTRUSTED_TOKENS = {"((", "[[", "select"}
BARE_EXPANSION = re.compile(rb"\$\{\w+\}")


def is_parse_certain(parsed: ParsedScript) -> bool:
    """Tell whether tree-sitter sees only simple syntax in the text, and the same commands and redirections."""
    if parsed.uncertain or len(parsed.text) > MAX_CERTAIN_LENGTH or parsed.text.count("|") > MAX_CERTAIN_PIPES:
        return False
    root = _parse(parsed.text)
    if root.has_error:
        return False
    outline = []
    pending = [root]
    while pending:
        node = pending.pop()
        if not _is_trusted(node):
            return False
        if node.type in REDIRECTS:
            outline.append(">")
        elif node.type == "command_name" or node.type in BUILTINS:
            outline.append((node.children[0].text or b"").decode(errors="replace"))
        pending += node.children
    return sorted(outline) == sorted(parsed.outline)


def _is_trusted(node: "Node") -> bool:
    if node.type == "expansion":
        return bool(BARE_EXPANSION.fullmatch(node.text or b""))
    if node.is_named:
        return node.type in TRUSTED
    return node.type not in UNTRUSTED_TOKENS


def _parse(text: str) -> "Node":
    from tree_sitter import Parser

    # A parser holds state, so threads cannot share one.
    return Parser(_language()).parse(text.encode()).root_node


@cache
def _language() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())
