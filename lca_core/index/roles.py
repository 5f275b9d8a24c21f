"""Tell from a file's path what it is for, and its language."""

import re
from typing import Literal

Role = Literal["source", "test", "doc", "example", "data", "vendored", "generated"]
"""A path alone never gives "generated"."""
DERIVED_ROLES: tuple[Role, ...] = ("vendored", "generated")
"""Such a file is changed somewhere else: in its own project, or in what it is built from."""

LANGUAGES = {
    extension: language
    for language, extensions in {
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
    for extension in extensions.split()
}
"""By a file's extension."""

_TEST = re.compile(
    r"(?:^|/)(?:tests|__tests__|e2e|testdata|fixtures)/|^(?!src/)(?:.*/)?specs?/"
    r"|(?:^|/(?:src|app|lib)/|^src/)test/|^testing/"
    r"|(?:^|/)(?:test_|conftest\.|tests\.)[^/]*$|[._-](?:tests?\.|spec\.(?!py$))\w+$|\wTests?\.\w+$"
    r"|\wSpec\.(?:scala|groovy|kt|swift|hs|php)$|^(?:packages|crates|apps)/[^/]+/test/|^test\.(?:py|[cm]?[jt]s)$"
)
_VENDORED = re.compile(
    r"(?:^|/)(?:_?vendor(?:ed)?|(?:[Tt]hird|3rd)[_-]?[Pp]arty|c?extern|site-packages|node_modules|bower_components)/"
    r"|^(?:deps|dependencies|externals?|Pods|\.yarn)/|-\d+\.\d+\.\d+\.(?:js|css)$"
)
_EXAMPLE = re.compile(r"^(?:[^/]+/)?(?:examples?|samples?|demos?|tutorials?|bench|(?:asv_)?bench(?:marks?|es)?)/")
_DOC_FOLDER = re.compile(r"^(?:docs?|documentation|changelog|website(?!/src/))/")
_PROSE_EXTENSIONS = frozenset(("md", "mdx", "markdown", "rst", "txt", "adoc", "org", "tex", "rdoc", "ipynb"))
_PROSE_NAME = re.compile(r"(?:readme|changes|changelog|history|news|authors|licen[cs]e|copying|notice)\b", re.I)


def extension_of(path: str) -> str:
    stem, _, extension = path.rpartition("/")[2].rpartition(".")
    return extension.lower() if stem else ""


def stem_of(path: str) -> str:
    """Return the name by which other code knows the file, which for `a/__init__.py` or `a/index.js` is `a`."""
    folder, _, name = path.rpartition("/")
    stem = name.partition(".")[0] or name
    if folder and stem in ("__init__", "index", "init", "mod"):
        return folder.rpartition("/")[2]
    return stem


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def role_of(path: str) -> Role:
    return "vendored" if _VENDORED.search(path) else role_of_own_file(path)


def role_of_own_file(path: str) -> Role:
    """Return the role of a file that is known not to be vendored."""
    extension = extension_of(path)
    if is_test(path):
        return "test"
    if _DOC_FOLDER.match(path) or (extension in _PROSE_EXTENSIONS and not path.endswith("CMakeLists.txt")):
        return "doc"
    if _EXAMPLE.match(path):
        return "example"
    if extension in LANGUAGES:
        return "source"
    return "doc" if _PROSE_NAME.match(path.rpartition("/")[2]) else "data"
