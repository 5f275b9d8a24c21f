"""What counts as a reference; files, folders and the selection; and the room that they share."""

import subprocess
import sys

from lca_core.commands import references
from lca_core.protocol.editor import Focus, Selection
from lca_core.protocol.events import ToolEnded

BODY = "MIIEowIBAAKCAQEAx4fm7dngEmOULNmAs1IGZ9Apfzh+BkaQ1dzkmbUgpcoghucE"
KEY = f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY[::-1]}\n-----END RSA PRIVATE KEY-----\n"


async def test_what_is_a_reference_and_what_is_text(rig, refs):
    for name in "a.py", "my (old) notes.txt", "odd).txt", "docs/x.md", "test/t.py", "log:12":
        rig.write(name, "one\ntwo\nthree\n")
    cases = {
        "See @a.py.": ["a.py"],
        "(@a.py:2-3), and @a.py's end: @FILES( a.py:3- )?": ["a.py:2-3", "a.py", "a.py:3"],
        '@files(my (old) notes.txt) @Files("odd).txt") @log:12': ["my (old) notes.txt", "odd).txt", "log:12"],
        "@a.py @./a.py @Files(a.py)": ["a.py"],
        "@docs and @Folders(test)": ["docs/", "test/"],
        "me@a.py @property @types/node @test(1) @ @. @/ @/usr @gitlab https://x.invalid/@a.py @\0x": [],
        "`@a.py` ``x ` @Git``\n```py\n@a.py\n```\n~~~\n@Code\n~~~\n````\n```\n@Git": [],
        "A lone ` and\n\n@a.py `b`\n```\n@Git\n```\n@docs/": ["a.py", "docs/"],
    }
    assert {text: [each.title for each in await refs.all(text)] for text in cases} == cases


async def test_each_failure_says_why_and_nothing_counts_as_seen(rig, refs):
    rig.write("a.py", "one\n")
    rig.write("blob", b"\0\1")
    rig.write("private/x", "x")
    (rig.outside / "note").write_text("x")
    (rig.root / "link").symlink_to(rig.outside / "note")
    refs.scope.workspace.guard.hide(("private",))
    cases = {
        "@Files(b.py)": "b.py does not exist",
        "@a.py:5-9": "are 1-1",
        "@blob": "binary",
        "@link": "outside",
        "@../elsewhere/note": "outside",
        "@private/x": "off limits",
        "@Folders(a.py)": "not a folder",
        "@Files": "should be @Files(path",
        "@Git(x)": "should be @Git,",
        "@Files(a.py\n)": "no closing parenthesis",
        "@Files(a\0)": "no file name",
        f"@Files({'x' * 5000})": "too long",
        "@Code": "Nothing is selected",
        "@Diagnostics": "none is running",
        "@Terminal": "no terminal buffer",
        "@Terminal(x)": "number of lines",
        "@Docs(help:gf)": "Neovim",
        "@Symbols(nothing)": "a text search found none",
        "@Git": "not a git repository",
        "@MCP(a:b)": 'no MCP server "a"',
    }
    for text, why in cases.items():
        assert why in await refs.refusal(f"@a.py {text}"), text
    assert not refs.noted
    assert not refs.audited


async def test_unsaved_text_counts_and_only_whole_files_are_seen(rig, refs):
    refs.unsaved = {rig.write("a.py", "old\n"): b"new\n", rig.root / "fresh.py": b"unwritten\n"}
    rig.write("b.py", "1\n2\n")
    a, fresh, _ = await refs.all("@a.py @fresh.py @b.py:1")
    assert (a.text, a.summary, a.language, fresh.text) == ("new\n", "1 line, unsaved", "python", "unwritten\n")
    assert refs.noted.keys() == {"a.py", "fresh.py"}
    assert refs.audited == ["reference"] * 3
    assert (await references.attach_file("b.py", refs.scope)).text == "1\n2\n"


async def test_a_range_or_a_selection_is_redacted_as_part_of_its_file(rig, refs):
    rig.write(".env", "A=1\nDB_PASSWORD=tulips99\n")
    focus = Focus(selection=Selection(str(rig.write("id.pem", KEY)), BODY, 2, 2))
    code = await refs.one("@Code", focus=focus)
    assert code.title == "id.pem:2"
    assert code.text.startswith("[SECRET_")
    assert "tulips99" not in (await refs.one("@.env:2")).text
    assert "outside" in await refs.refusal("@Code", focus=Focus(selection=Selection(str(rig.outside / "x"), "x", 1, 1)))
    assert (await refs.one("@Code", focus=Focus(selection=Selection("", "loose", 1, 1)))).text == "loose"


async def test_the_room_is_shared_and_what_is_cut_says_so(rig, refs):
    rig.write("long", "".join(f"line {n}\n" for n in range(2000)))
    rig.write("wide", "x" * 9000)
    rig.write("short", "all of it\n")
    rig.write(".gitignore", "*.log\n")
    rig.write("src/ignored.log", "x")
    rig.write("src/blob", b"\0")
    for n in range(9):
        rig.write(f"src/{n}.py", "y = 1\n" * 50)
    ran = ToolEnded("1", "execute_command", "Run make", "ok", detail="".join(f"out {n}\n" for n in range(900)))
    found = await refs.all("@long @wide @short @src @Terminal(800)", max_characters=5000, events=[ran])
    long, wide, short, folder, output = found
    assert 4000 < sum(len(each.text) for each in found) <= 5000
    assert short.text == "all of it\n"
    assert all("[Cut to fit" in each.text and "cut to" in each.summary for each in (long, wide, folder, output))
    assert output.title == "Output of make"
    assert output.text.endswith("out 899")
    assert "src/8.py" in folder.text
    assert "ignored" not in folder.text
    assert folder.summary == "cut to 3 of 9 files"
    assert refs.noted.keys() == {"short", "0.py", "1.py", "2.py"}
    assert (await refs.one("@src")).summary == "9 files"
    assert "no room" in await refs.refusal("@long", max_characters=50)


def test_the_kinds_are_not_loaded_until_they_are_needed():
    code = "import sys, lca_core.session.session; print([name for name in sys.modules if '.references.' in name])"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert loaded.strip() == "['lca_core.commands.references.scope']"
