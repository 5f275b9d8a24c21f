"""What counts as a definition in each language's syntax tree. A new language is one entry here, and its package."""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Parser


@dataclass(frozen=True, slots=True)
class Grammar:
    """Each set holds types of node."""

    package: str
    functions: frozenset[str]
    types: frozenset[str]
    """Definitions that may hold others."""
    values: frozenset[str]
    """Each gives something a name. It counts as a function if that something is one."""
    wrappers: frozenset[str]
    """Other nodes that may have definitions inside."""
    loader: str = "language"


def _grammar(package: str, functions: str, types: str, values: str, wrappers: str, loader: str = "language") -> Grammar:
    return Grammar(
        f"tree_sitter_{package}",
        frozenset(functions.split()),
        frozenset(types.split()),
        frozenset(values.split()),
        frozenset([*wrappers.split(), "ERROR"]),
        loader,
    )


def _javascript_family(package: str, loader: str) -> Grammar:
    return _grammar(
        package,
        functions="function_declaration generator_function_declaration method_definition abstract_method_signature",
        types="class_declaration abstract_class_declaration interface_declaration enum_declaration "
        "type_alias_declaration internal_module module",
        values="variable_declarator assignment_expression field_definition public_field_definition pair",
        wrappers="export_statement lexical_declaration variable_declaration expression_statement class_body class "
        "object statement_block ambient_declaration if_statement call_expression arguments parenthesized_expression "
        "function_expression arrow_function as_expression satisfies_expression",
        loader=loader,
    )


def _c_family(package: str) -> Grammar:
    return _grammar(
        package,
        functions="function_definition preproc_function_def",
        types="struct_specifier union_specifier enum_specifier class_specifier namespace_definition type_definition "
        "alias_declaration concept_definition",
        values="preproc_def init_declarator enumerator",
        wrappers="preproc_if preproc_ifdef preproc_else preproc_elif linkage_specification declaration_list "
        "declaration field_declaration_list field_declaration template_declaration enumerator_list",
    )


_BY_EXTENSIONS = {
    "py pyi": _grammar(
        "python",
        functions="function_definition",
        types="class_definition",
        values="assignment type_alias_statement",
        wrappers="block decorated_definition expression_statement if_statement elif_clause else_clause try_statement "
        "except_clause with_statement",
    ),
    "js jsx mjs cjs": _javascript_family("javascript", "language"),
    "ts mts cts": _javascript_family("typescript", "language_typescript"),
    "tsx": _javascript_family("typescript", "language_tsx"),
    "lua": _grammar(
        "lua",
        functions="function_declaration",
        types="",
        values="assignment_statement field",
        wrappers="variable_declaration return_statement expression_list table_constructor do_statement if_statement "
        "block",
    ),
    "go": _grammar(
        "go",
        functions="function_declaration method_declaration",
        types="type_spec type_alias",
        values="const_spec var_spec",
        wrappers="type_declaration const_declaration var_declaration var_spec_list",
    ),
    "rs": _grammar(
        "rust",
        functions="function_item function_signature_item macro_definition",
        types="struct_item enum_item union_item trait_item impl_item mod_item type_item",
        values="const_item static_item",
        wrappers="declaration_list foreign_mod_item",
    ),
    "c": _c_family("c"),
    # A header does not say which of the two it is written in.
    "h cc cpp cxx hh hpp hxx cu": _c_family("cpp"),
    "java": _grammar(
        "java",
        functions="method_declaration constructor_declaration",
        types="class_declaration interface_declaration enum_declaration record_declaration annotation_type_declaration",
        values="variable_declarator enum_constant",
        wrappers="class_body interface_body enum_body enum_body_declarations field_declaration constant_declaration",
    ),
    "rb rake": _grammar(
        "ruby",
        functions="method singleton_method",
        types="class module",
        values="assignment",
        wrappers="body_statement singleton_class call argument_list do_block if then else",
    ),
}
GRAMMARS = {extension: grammar for names, grammar in _BY_EXTENSIONS.items() for extension in names.split()}
FUNCTION_NODES = frozenset(("arrow_function", "function_expression", "generator_function", "function_definition"))
SCOPE_NODES = frozenset(("impl_item", "namespace_definition"))
"""Types that enclose definitions under a name which they do not define."""


@cache
def parser_for(grammar: Grammar) -> "Parser":
    from tree_sitter import Language, Parser

    load = getattr(import_module(grammar.package), grammar.loader)
    return Parser(Language(load()))
