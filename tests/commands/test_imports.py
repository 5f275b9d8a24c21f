"""The imports of an inline edit."""

import pytest

from lca_core.commands import imports
from lca_core.commands.rewriting import follow_lines, take_import_blocks, with_imports
from lca_core.protocol.errors import LcaError


@pytest.mark.parametrize(
    ("marked", "new"),
    [
        ("@\n\ndef a(): ...", "import re"),
        ('#!/usr/bin/env python\n"""Doc.\n\nimport this\n"""\n\n@\n\nx = 1', "import re"),
        ("# Licence\n\n@\n\n# About a.\ndef a(): ...", "import re"),
        ("import os\n@\nimport sys\n\nfrom . import a\nimport re as late", "import re"),
        ("from __future__ import annotations\n\nimport os\nfrom z import (\n    a,\n)\n@\n\nx = 1", "from b import c"),
        ('package main\n\nimport (\n\t"fmt"\n)\n@\n\nfunc main() {}', 'import "os"'),
        ("/*\n * Licence\n */\n#include <stdio.h>\n@\n\nint x;", "#include <math.h>"),
        ('"use strict";\n\n@\n\nlet x;', 'import { a } from "a";'),
        ('-- A module.\nlocal a = require("a")\n@\n\nlocal M = {}', 'local b = require("b")'),
        ("<?php\n\ndeclare(strict_types=1);\n\nnamespace A;\n\n@\n\nclass B {}", "use C\\D;"),
        ("use std::fmt;\n@\n\n#[derive(Debug)]\nstruct A;", "use std::io;"),
    ],
)
def test_an_import_goes_where_a_programmer_would_put_it(marked, new):
    has_other = imports.find_section(marked.replace("@", "").split("\n"))
    is_first = has_other.start == has_other.end
    before = marked.replace("@\n\n" if is_first else "@\n", "")
    after = imports.add_to(before.split("\n"), [new, new])
    assert "\n".join(after) == marked.replace("@", new)
    assert imports.add_to(after, [new]) == after


def test_blocks_of_imports_are_taken_from_the_reply_unless_imports_are_selected():
    reply = "```py\nfrom a import (\n    b,\n)\n```\n```py\nb()\n```"
    assert take_import_blocks(reply, ["x()"]) == ("\n```py\nb()\n```", ["from a import (\n    b,\n)"])
    assert take_import_blocks("```py\nimport b\n```", ["import a"]) == ("```py\nimport b\n```", [])
    with pytest.raises(LcaError, match="only an import"):
        take_import_blocks("```py\nimport b\n```", ["x()"])


@pytest.mark.parametrize(("start", "expected"), [(3, "import a|import b||x|new"), (0, "new|import b||x|y")])
def test_the_replacement_widens_to_take_in_the_import(start, expected):
    lines = ["import a", "", "x", "y"]
    new = ["new"] if start else ["import new"]
    first, end, replacement = with_imports(lines, start, start + 1, new, ["import b"])
    result = "|".join([*lines[:first], *replacement, *lines[end:]])
    assert result == (expected if start else f"import {expected}")


@pytest.mark.parametrize(
    ("now", "found"),
    [
        ("XabCDef", "CD"),
        ("abXCDYef", "CD"),
        ("abCXDef", "CXD"),
        ("abCYef", "CY"),
        ("abefghijCD", "CD"),
        ("aXDef", "XD"),
    ],
)
def test_the_selected_lines_are_followed_through_the_users_typing(now, found):
    now += "" if "j" in now else "ghij"
    start, end = follow_lines(list("abCDefghij"), 2, 4, list(now))
    assert now[start:end] == found


def test_deleted_lines_cannot_be_followed():
    with pytest.raises(LcaError, match="deleted"):
        follow_lines(list("abCDef"), 2, 4, list("abef"))


def test_a_repeated_header_is_taken_off_the_code():
    assert imports.take_from('"""Doc."""\n\nimport a\nimport b\n\n\ndef f(): ...\n', ['"""Doc."""']) == (
        "def f(): ...\n",
        ["import a", "import b"],
    )
    assert imports.take_from("    import a\n    a.run()", []) == ("    import a\n    a.run()", [])


def test_a_new_header_stays_in_the_code():
    assert imports.take_from('"""New."""\n\nimport a\n\nx = 1', ["y = 2"]) == ('"""New."""\n\nx = 1', ["import a"])


@pytest.mark.parametrize(
    ("present", "asked", "missing"),
    [
        ('import (\n\t"fmt"\n\t"os"\n)', 'import "os"', ""),
        ('import "fmt"', 'import (\n\t"fmt"\n\t"os"\n)', 'import (\n\t"os"\n)'),
        ('import "math/rand"', 'import "rand"', 'import "rand"'),
        ("import { a, b } from 'm';", 'import { a } from "m";', ""),
        ('import { a, b } from "m";', 'import { a, c } from "m";', 'import { c } from "m";'),
        ('import { a } from "m";', 'import { a } from "n";', 'import { a } from "n";'),
        ("use std::{fs, io};", "use std::fs;", ""),
        ("use std::fs::File;", "use std::fs;", "use std::fs;"),
        ("from os import path", "import os", "import os"),
        ("from a import b as c", "from a import b", "from a import b"),
        ("from a import b", "from a import b, c", "from a import c"),
        ("from a import (\n    b,\n    c,\n)", "from a import c, b", ""),
        ("#include <sys/time.h>", "#include <time.h>", "#include <time.h>"),
    ],
)
def test_no_name_is_imported_twice(present, asked, missing):
    assert "".join(imports.missing_from(present.split("\n"), [asked])) == missing
