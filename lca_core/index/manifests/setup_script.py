"""The requirements that a setup.py spells out, found without running it."""

import ast
import warnings

_FILE_NAME = "<manifest>"


def requirements(source: str) -> tuple[list[str], list[str]]:
    """Those needed at run time, and the others."""
    # The compiler would print its remarks on the script. catch_warnings is not safe in a thread.
    warnings.filterwarnings("ignore", module=_FILE_NAME)
    try:
        tree = ast.parse(source, _FILE_NAME)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return [], []
    variables: dict[str, ast.expr] = {}
    arguments: dict[str, list[ast.expr]] = {"install_requires": [], "tests_require": [], "extras_require": []}
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                variables.setdefault(name, value)
            case ast.keyword(str(name), value) if name in arguments:
                arguments[name].append(value)
            case ast.Dict(keys, values):
                for key, value in zip(keys, values, strict=True):
                    if isinstance(key, ast.Constant) and isinstance(key.value, str) and key.value in arguments:
                        arguments[key.value].append(value)
    runtime = _literals(arguments["install_requires"], variables)
    return runtime, _literals(arguments["tests_require"] + arguments["extras_require"], variables)


def _literals(nodes: list[ast.expr], variables: dict[str, ast.expr]) -> list[str]:
    """Takes each variable that it follows out of `variables`, so that a cycle ends."""
    lines, pending = [], nodes[::-1]
    while pending:
        match pending.pop():
            case ast.Constant(str(text)):
                lines += text.split("\n")
            case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(_, items):
                pending += reversed(items)
            case ast.BinOp(left, ast.Add(), right):
                pending += right, left
            case ast.BinOp(inner, ast.Mod()) | ast.Starred(inner) | ast.JoinedStr([inner, *_]):
                pending.append(inner)
            case ast.Name(name) if name in variables:
                pending.append(variables.pop(name))
    return lines
