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
    """What else is looked into."""
    loader: str = "language"


def _grammar(package: str, functions: str, types: str, values: str, wrappers: str, loader: str = "language") -> Grammar:
    sets = (frozenset(names.split()) for names in (functions, types, values, f"{wrappers} ERROR"))
    return Grammar(f"tree_sitter_{package}", next(sets), next(sets), next(sets), next(sets), loader)


def _script(package: str, loader: str) -> Grammar:
    return _grammar(
        package,
        "function_declaration generator_function_declaration method_definition abstract_method_signature",
        "class_declaration abstract_class_declaration interface_declaration enum_declaration type_alias_declaration "
        "internal_module module",
        "variable_declarator assignment_expression field_definition public_field_definition pair",
        "export_statement lexical_declaration variable_declaration expression_statement class_body class object "
        "statement_block ambient_declaration if_statement call_expression arguments parenthesized_expression "
        "function_expression arrow_function as_expression satisfies_expression",
        loader,
    )


def _c_family(package: str) -> Grammar:
    return _grammar(
        package,
        "function_definition preproc_function_def",
        "struct_specifier union_specifier enum_specifier class_specifier namespace_definition type_definition "
        "alias_declaration concept_definition",
        "preproc_def init_declarator enumerator",
        "preproc_if preproc_ifdef preproc_else preproc_elif linkage_specification declaration_list declaration "
        "field_declaration_list field_declaration template_declaration enumerator_list",
    )


_BY_ENDINGS = {
    "py pyi": _grammar(
        "python",
        "function_definition",
        "class_definition",
        "assignment type_alias_statement",
        "block decorated_definition expression_statement if_statement elif_clause else_clause try_statement "
        "except_clause with_statement",
    ),
    "js jsx mjs cjs": _script("javascript", "language"),
    "ts mts cts": _script("typescript", "language_typescript"),
    "tsx": _script("typescript", "language_tsx"),
    "lua": _grammar(
        "lua",
        "function_declaration",
        "",
        "assignment_statement field",
        "variable_declaration return_statement expression_list table_constructor do_statement if_statement block",
    ),
    "go": _grammar(
        "go",
        "function_declaration method_declaration",
        "type_spec type_alias",
        "const_spec var_spec",
        "type_declaration const_declaration var_declaration var_spec_list",
    ),
    "rs": _grammar(
        "rust",
        "function_item function_signature_item macro_definition",
        "struct_item enum_item union_item trait_item impl_item mod_item type_item",
        "const_item static_item",
        "declaration_list foreign_mod_item",
    ),
    "c": _c_family("c"),
    # A header does not say which of the two it is written in.
    "h cc cpp cxx hh hpp hxx cu": _c_family("cpp"),
    "java": _grammar(
        "java",
        "method_declaration constructor_declaration",
        "class_declaration interface_declaration enum_declaration record_declaration annotation_type_declaration",
        "variable_declarator enum_constant",
        "class_body interface_body enum_body enum_body_declarations field_declaration constant_declaration",
    ),
    "rb rake": _grammar(
        "ruby",
        "method singleton_method",
        "class module",
        "assignment",
        "body_statement singleton_class call argument_list do_block if then else",
    ),
}
GRAMMARS = {ending: grammar for endings, grammar in _BY_ENDINGS.items() for ending in endings.split()}
FUNCTION_VALUES = frozenset(("arrow_function", "function_expression", "generator_function", "function_definition"))
EXTENSIONS = frozenset(("impl_item", "namespace_definition"))
"""Types that enclose definitions under a name which they do not define."""


@cache
def parser_for(grammar: Grammar) -> "Parser":
    from tree_sitter import Language, Parser

    return Parser(Language(getattr(import_module(grammar.package), grammar.loader)()))
