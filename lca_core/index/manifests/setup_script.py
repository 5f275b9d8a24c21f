"""Read the requirements that a setup.py spells out, without running it."""

import ast
import warnings

_FILE_NAME = "<manifest>"


def read_argument(source: str, argument: str) -> list[str]:
    """Return the lines of the strings that the script gives as `argument`, directly or through variables."""
    # The compiler would print its warnings about the script. catch_warnings is not safe in a thread.
    warnings.filterwarnings("ignore", module=_FILE_NAME)
    try:
        tree = ast.parse(source, _FILE_NAME)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    variables: dict[str, ast.expr] = {}
    given: list[ast.expr] = []
    for node in ast.walk(tree):
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                variables.setdefault(name, value)
            case ast.keyword(name, value) if name == argument:
                given.append(value)
            case ast.Dict(keys, values):
                for key, value in zip(keys, values, strict=True):
                    if isinstance(key, ast.Constant) and key.value == argument:
                        given.append(value)
    return _literal_lines(given, variables)


def _literal_lines(nodes: list[ast.expr], variables: dict[str, ast.expr]) -> list[str]:
    lines = []
    stack = nodes[::-1]
    while stack:
        match stack.pop():
            case ast.Constant(str(text)):
                lines += text.split("\n")
            case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(_, items):
                stack += reversed(items)
            case ast.BinOp(left, ast.Add(), right):
                stack += [right, left]
            case ast.BinOp(inner, ast.Mod()) | ast.Starred(inner) | ast.JoinedStr([inner, *_]):
                stack.append(inner)
            case ast.Name(name) if name in variables:
                # Each variable is followed only once, so that a cycle ends.
                stack.append(variables.pop(name))
    return lines
