"""Which of a formatter's changes an edit gets. In the texts, `|` parts lines, and `+` marks one that the edit wrote."""

import pytest

from lca_core.environment.files.formatted_lines import format_edited_lines

CASES = {
    "a neighbour stays": ("a=1|+b=2|c=3", "a = 1|b = 2|c = 3", "a=1|b = 2|c=3"),
    "a long line is wrapped beside an untouched one": (
        "a=1|+f(x,y)|c=3",
        "a = 1|f(|    x,|    y,|)|c = 3",
        "a=1|f(|    x,|    y,|)|c=3",
    ),
    "blank lines come around a new function": ("a = 1|+def f(): pass", "a = 1|||def f():|    pass", None),
    "code is rewritten line for line": ("let a|+let b", "const a|const b", "let a|const b"),
    "a line is not joined to an untouched one": ("f(a,|+  b)", "f(a, b)", "f(a,|  b)"),
    "a block keeps its own indentation": (
        "def f():|  a = 1|+  b=2|  c = 3",
        "def f():|    a = 1|    b = 2|    c = 3",
        "def f():|  a = 1|  b = 2|  c = 3",
    ),
    "a wrong indentation is fixed": ("do|  a()|+      b()|end", "do|  a()|  b()|end", None),
    "a bracket is not opened without its end": (
        "+x = a + \\|    b + \\|    c",
        "x = (|    a +|    b +|    c|)",
        "x = a + \\|    b + \\|    c",
    ),
    "quotes change at both ends or not at all": ("+'''One|two|'''", '"""One|two|"""', "'''One|two|'''"),
    "an import is not lost in sorting": (
        "import b|import c|+import a",
        "import a|import b|import c",
        "import b|import c|import a",
    ),
    "new imports are sorted": ("+import b|+import a|x = 1", "import a|import b|x = 1", None),
    "an import that is not used yet stays": ("+import a|x = 1|+y=2", "x = 1|y = 2", "import a|x = 1|y = 2"),
}


@pytest.mark.parametrize(("marked", "formatted", "expected"), CASES.values(), ids=CASES)
def test_only_edited_lines_are_formatted(marked, formatted, expected):
    original = [line for line in marked.split("|") if not line.startswith("+")]
    edited = [line.removeprefix("+") for line in marked.split("|")]
    assert "|".join(format_edited_lines(original, edited, formatted.split("|"))) == (expected or formatted)
