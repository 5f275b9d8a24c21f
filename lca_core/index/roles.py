"""What a file is for, judged by its path."""

import re
from typing import Literal

Role = Literal["source", "test", "doc", "example", "data", "vendored"]

LANGUAGES = {
    ending: language
    for language, endings in {
        "Python": "py pyi pyx pxd",
        "TypeScript": "ts tsx mts cts",
        "JavaScript": "js jsx mjs cjs",
        "Lua": "lua",
        "Go": "go",
        "Rust": "rs",
        "C": "c h",
        "C++": "cc cpp cxx hh hpp hxx cu",
        "Java": "java",
        "Ruby": "rb rake",
        "C#": "cs",
        "F#": "fs",
        "Kotlin": "kt",
        "Scala": "scala",
        "Swift": "swift",
        "Objective-C": "m mm",
        "PHP": "php",
        "Perl": "pl pm",
        "Shell": "sh bash zsh fish ps1",
        "Elixir": "ex exs",
        "Erlang": "erl",
        "Haskell": "hs",
        "OCaml": "ml mli",
        "Clojure": "clj cljs",
        "Lisp": "el lisp scm rkt fnl",
        "Dart": "dart",
        "Zig": "zig",
        "Nim": "nim",
        "Julia": "jl",
        "R": "r",
        "Fortran": "f f90",
        "Groovy": "groovy",
        "Vim script": "vim",
        "Vue": "vue",
        "Svelte": "svelte",
        "Nix": "nix",
        "Terraform": "tf",
        "Solidity": "sol",
        "SQL": "sql",
    }.items()
    for ending in endings.split()
}
"""By a file's ending."""

_TEST = re.compile(
    r"(?:^|/)(?:tests|specs?|__tests__|e2e|testdata|fixtures)/|(?:^|/(?:src|app|lib)/|^src/)test/|^testing/"
    r"|(?:^|/)(?:test_|conftest\.|tests\.)[^/]*$|[._-](?:tests?|spec)\.\w+$|\wTests?\.\w+$"
    r"|\wSpec\.(?:scala|groovy|kt|swift|hs|php)$|^(?:packages|crates|apps)/[^/]+/test/"
)
_VENDORED = re.compile(r"(?:^|/)(?:_?vendor(?:ed)?|third[_-]?party|c?extern|site-packages)/|^deps/")
_EXAMPLE = re.compile(r"^(?:[^/]+/)?(?:examples?|samples?|demos?|tutorials?|bench|(?:asv_)?bench(?:marks?|es)?)/")
_DOC_FOLDER = re.compile(r"^(?:docs?|documentation|changelog|website(?!/src/))/")
_PROSE = frozenset(("md", "mdx", "markdown", "rst", "txt", "adoc", "org", "tex", "rdoc", "ipynb"))
_PROSE_NAME = re.compile(r"(?:readme|changes|changelog|history|news|authors|licen[cs]e|copying|notice)\b", re.I)


def extension_of(path: str) -> str:
    stem, _, ending = path.rpartition("/")[2].rpartition(".")
    return ending.lower() if stem else ""


def stem_of(path: str) -> str:
    """The name by which other code knows the file, which for `a/__init__.py` or `a/index.js` is `a`."""
    folder, _, name = path.rpartition("/")
    stem = name.partition(".")[0] or name
    return folder.rpartition("/")[2] if folder and stem in ("__init__", "index", "init", "mod") else stem


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def role_of(path: str) -> Role:
    ending = extension_of(path)
    if _VENDORED.search(path):
        return "vendored"
    if is_test(path):
        return "test"
    if _DOC_FOLDER.match(path) or (ending in _PROSE and not path.endswith("CMakeLists.txt")):
        return "doc"
    if _EXAMPLE.match(path):
        return "example"
    if ending in LANGUAGES:
        return "source"
    return "doc" if _PROSE_NAME.match(path.rpartition("/")[2]) else "data"
