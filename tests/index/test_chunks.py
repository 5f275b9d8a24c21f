import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lca_core.index.engine.chunks import MAX_CHUNK_LINES
from lca_core.index.engine.document import analyse
from lca_core.index.engine.grammars import GRAMMARS
from lca_core.index.tokenizer import WORD, Tokenizer, find_words

SCRIPT = "import a from 'a'\n\nexport class Cart {\n  // Adds up.\n  total() {\n    const local = 1\n  }\n}\n"
SCRIPT += "export const tax = (n) => {\n  return n\n}\nconst RATE = 1\n"
SOURCES = {
    "py": (
        "import a\n\nclass Cart:\n    # Adds up.\n    @cached\n    def total(self):\n        local = 1\n\nRATE = 1\n",
        ["Cart", "Cart.total", "RATE"],
        (4, 7, "Cart.total"),
    ),
    **dict.fromkeys(("js", "ts", "tsx"), (SCRIPT, ["Cart", "Cart.total", "tax", "RATE"], (4, 8, "Cart.total"))),
    "lua": (
        "local M = {}\n\n---Adds up.\nfunction M:total()\n  local x = 1\nend\nM.tax = function() end\nreturn M\n",
        ["M", "M.total", "M.tax"],
        (3, 6, "M.total"),
    ),
    "go": (
        "package a\n\ntype Cart struct{}\n\n// Adds up.\nfunc (c *Cart[T]) Total() {\n\tx := 1\n}\n\nconst Rate = 1\n",
        ["Cart", "Cart.Total", "Rate"],
        (5, 8, "Cart.Total"),
    ),
    "rs": (
        "mod other;\nstruct Cart;\nimpl<T> Sum for Cart<T> {\n    #[inline]\n    fn total() {\n    }\n}\n",
        ["Cart", "Cart.total"],
        (4, 7, "Cart.total"),
    ),
    "c": (
        "#define RATE 1\nstruct cart { int n; };\nstruct cart one;\n/* Adds up. */\nstatic int *total(void)\n{\n}\n",
        ["RATE", "cart", "total"],
        (4, 7, "total"),
    ),
    "cpp": (
        "namespace shop {\nclass Cart {};\ntemplate <class T>\nint& Cart::total() {\n  int x = 1;\n}\n}\n",
        ["shop.Cart", "shop.Cart.total"],
        (3, 7, "shop.Cart.total"),
    ),
    "java": (
        "class Cart {\n  int rate = 1;\n  /** Adds up. */\n  @Override\n  int total() {\n  }\n}\n",
        ["Cart", "Cart.rate", "Cart.total"],
        (3, 7, "Cart.total"),
    ),
    "rb": (
        "module Shop\n  class Cart\n    # Adds up.\n    def self.total?\n      1\n    end\n    RATE = 1\n  end\nend\n",
        ["Shop", "Shop.Cart", "Shop.Cart.total?", "Shop.Cart.RATE"],
        (3, 6, "Shop.Cart.total?"),
    ),
}


def chunks(name, text):
    return [chunk[:3] for chunk in analyse(name, text, Tokenizer()).chunks]


@pytest.mark.parametrize("extension", SOURCES)
def test_a_chunk_is_a_definition_with_its_comment_and_enclosing_symbols(extension):
    text, symbols, chunk = SOURCES[extension]
    assert [each.symbol for each in analyse(f"a.{extension}", text, Tokenizer()).definitions] == symbols
    assert chunk in chunks(f"a.{extension.upper()}", text)


def test_other_text_and_long_definitions_are_cut_into_overlapping_windows():
    assert chunks("a.txt", "word\n" * 130) == [(1, 60, ""), (51, 110, ""), (101, 130, "")]
    assert chunks("a.py", "def f():\n" + "    x = 1\n" * 70) == [(1, 60, "f"), (51, 71, "f")]
    assert chunks("a.txt", ("word " * 600 + "\n") * 2) == [(1, 1, ""), (2, 2, "")]


@pytest.mark.parametrize(
    ("name", "text", "symbol", "kind"),
    [
        ("a.tsx", "const Button = React.forwardRef((props, ref) => {\n  return 1\n})\n", "Button", "function"),
        ("a.js", "export default function () {\n  const local = 1\n}\n", "default", "function"),
        ("a.h", "class API_EXPORT Widget {\n  void draw();\n};\n", "Widget", "type"),
        ("a.rb", "def ==(other)\n  true\nend\n", "==", "function"),
    ],
)
def test_definitions_of_less_usual_shapes(name, text, symbol, kind):
    assert [(each.symbol, each.kind) for each in analyse(name, text, Tokenizer()).definitions] == [(symbol, kind)]


def test_a_text_that_defeats_the_parser_is_cut_into_windows():
    assert chunks("a.c", "int f() {}\n" + ("/* " * 20 + "\n") * 4000)[0][2] == ""
    assert chunks("a.c", "int f() {}\n") == [(1, 1, "f")]


def test_deep_nesting_is_no_trouble():
    assert chunks("a.js", "f(" * 3000 + "\n" + "{a:" * 3000)
    assert chunks("a.rs", "mod a {\n" * 3000 + "}\n" * 3000)


@settings(max_examples=150)
@given(
    st.sampled_from(sorted(GRAMMARS)),
    st.lists(st.sampled_from([line for text, _, _ in SOURCES.values() for line in text.split("\n")]) | st.text()),
)
def test_every_line_of_broken_code_is_in_a_chunk(extension, lines):
    lines = "\n".join(lines).split("\n")
    cut = chunks(f"a.{extension}", "\n".join(lines))
    covered = {number for first, last, _ in cut for number in range(first, last + 1)}
    assert {number for number, line in enumerate(lines, 1) if line.strip()} <= covered <= set(range(1, len(lines) + 1))
    assert all(last - first < 2 * MAX_CHUNK_LINES for first, last, _ in cut)


@pytest.mark.parametrize(
    ("word", "terms"),
    [
        ("parseRetryHeader", "pars retri header parseretryhead"),
        ("PARSE_RETRY_HEADER", "pars retri header parseretryhead"),
        ("HTTPServer", "http server httpserver"),
        ("userIDs", "user id userid"),
        ("Größe", "gross"),
        ("café", "cafe"),
        ("用户登录", "用户 户登 登录"),
        ("x" * 81, ""),
    ],
)
def test_terms(word, terms):
    assert " ".join(Tokenizer().terms(word)) == terms


@given(st.text(st.characters(max_codepoint=127)))
def test_the_quick_way_finds_the_same_words(text):
    assert find_words(text) == WORD.findall(text)
