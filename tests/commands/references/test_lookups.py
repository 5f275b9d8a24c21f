"""Definitions, tests, docs and resources without an editor, and what completes a reference."""

import json

import pytest

from lca_core.commands.references.kinds import KINDS
from tests.support.mcp import local

CALC = "import x\n\n\n@cached\ndef add(\n    a,\n):\n    return a\n\n\ndef address():\n    pass\n"


@pytest.mark.parametrize("by", ["the index", "text search"])
async def test_definitions_and_their_tests_are_found_without_a_server(rig, refs, by):
    refs.configure({"indexing.enabled": by == "the index"})
    rig.write("calc.py", CALC)
    rig.write("web/a.ts", "export const load = async (a) => {\n  go();\n};\nload(1);\n")
    rig.write("m.go", "func (s *S) Serve() {\n\tgo()\n}\n")
    rig.write("m.c", "static int *walk(int a)\n{\n  if (walk(a)) {\n  }\n}\n")
    rig.write("lib.rs", "pub fn mul() {}\nmod t {\n    #[test]\n    fn works() {\n        mul();\n    }\n}\n")
    rig.write("tests/test_calc.py", "def test_sum():\n    add(1)\n\n\ndef test_address():\n    address()\n")
    places = {"add": "calc.py:4-8", "load": "web/a.ts:1-3", "S.Serve": "m.go:1-3", "walk": "m.c:1-5"}
    if refs.codebase().enabled:
        await refs.codebase().build()
    for name, place in (places | {"ADDR": "2 definitions"}).items():
        assert (await refs.one(f"@Symbols({name})")).summary == f"{place}, by {by}"
    add, mul, walk = await refs.all("@TestFor(add) @TestFor(mul) @TestFor(walk)")
    assert "return a" in add.text
    assert "test_sum" in add.text
    assert "address" not in add.text
    assert "lib.rs:3-6" in mul.text
    assert "no test names it" in walk.summary


async def test_docs_are_read_and_never_run(rig, refs):
    site = ".venv/lib/python3.12/site-packages"
    rig.write(f"{site}/Py_Tool-1.2.dist-info/METADATA", "Name: Py-Tool\nVersion: 1.2\nSummary: Handy\n\nUse it well.")
    rig.write(f"{site}/Py_Tool-1.2.dist-info/top_level.txt", "tool\n")
    rig.write(f"{site}/tool/__init__.py", f"open('{rig.outside}/ran', 'w')\nfrom ._core import Saw\n")
    rig.write(f"{site}/tool/_core.py", 'class Saw:\n  def cut(self, n=1):\n    "Cuts."\n    inner()\n  def _own(): 1\n')
    rig.write("node_modules/@a/b/package.json", json.dumps({"version": "3.0", "types": "t.d.ts"}))
    rig.write("node_modules/@a/b/Readme.md", "Read me.")
    rig.write("node_modules/@a/b/t.d.ts", "export function f(): void")
    tool, named, saw, node = await refs.all("@Docs(tool) @Docs(py.tool) @Docs(python:tool.Saw) @Docs(@a/b)")
    assert tool.title == named.title == "Docs of Py-Tool 1.2"
    assert "Use it well." in tool.text
    for text in tool.text, saw.text:
        assert "def cut(self, n=1):" in text
        assert "Cuts." in text
        assert "inner" not in text
    assert node.title == "Docs of @a/b 3.0"
    assert "Read me." in node.text
    assert "f(): void" in node.text
    (rig.outside / "note").write_text("private words")
    rig.write("node_modules/c/package.json", json.dumps({"types": "../../../elsewhere/note"}))
    (rig.root / "node_modules/c/README").symlink_to(rig.outside / "note")
    assert "no docs" in (await refs.one("@Docs(c)")).text
    assert not (rig.outside / "ran").exists()
    assert "is not in" in await refs.refusal("@Docs(../../elsewhere)")


async def test_a_resource_is_completed(chat):
    chat.serve(notes=local(offers=["resources"]))
    await chat.turn()
    found = await chat.session.completer.complete("@MCP(on")
    assert [each.text for each in found.candidates] == ["notes:note://one) "]


async def test_a_resource_is_attached(refs):
    refs.configure({"mcpServers": {"notes": local(offers=["resources"])}})
    refs.scope.mcp.configure(refs.scope.settings)
    assert (await refs.one("@mcp(notes:note://one)")).text == "Buy milk."
    assert "could not read" in await refs.refusal("@MCP(notes:note://two)")


async def test_completion_offers_kinds_then_paths_and_all_of_them_resolve(rig, refs, chat):
    for name in "src/calc.py", "src/my notes.txt", "fine).txt", "git", "private/calc.txt", "out/calc.o":
        rig.write(name, CALC)
    rig.write(".gitignore", "out\n")
    rig.configure(sandbox={"hidden": ["private"]})
    chat.session.reload_settings()
    completer = chat.session.completer

    async def lines(line):
        while (found := await completer.complete(line)).partial:
            pass
        return [line.removesuffix(found.typed) + each.text for each in found.candidates]

    assert await lines("See @FI") == ["See @Files(", 'See @Files("fine).txt") ']
    assert await lines("@calc") == await lines("@scpy") == ["@src/calc.py "]
    assert await lines("@files(src/my n") == ["@files(src/my notes.txt) "]
    assert await lines("@Folders(") == ["@Folders(src/) "]
    assert await lines("@TestFor(ad") == ["@TestFor(add) ", "@TestFor(address) "]
    assert await lines("me@") == await lines("`a @") == await lines("@Git ") == await lines("@Web(") == []
    for line in (await lines("@"))[len(KINDS) :]:
        assert (rig.root / (await refs.one(line)).title).exists()


async def test_a_help_tag_covers_its_file_its_section_or_its_entry(rig, refs):
    title = "*p.txt*  A plugin" + "\n" * 9
    section = "USE *p-use*\nUse it.\n\n *p-go*\nGoes."
    rest = "LAST *p-last*\nThe end."
    rule = "=" * 30
    whole = f"{title}{rule}\n{section}\n{rule}\n{rest}"
    (rig.outside / "p.txt").write_text(whole)
    wanted = {"p.txt": whole, "p-use": section, "p-go": " *p-go*\nGoes.", "p-last": rest}
    tags = rig.outside / "tags"
    tags.write_text("".join(f"{tag}\tp.txt\t/*{tag}*\n" for tag in [*wanted, "p-stale"]))

    async def help_indexes():
        return [tags]

    refs.help_indexes = help_indexes
    assert {tag: (await refs.one(f"@Docs(:h {tag})")).text for tag in wanted} == wanted
    assert "p-stale is not in" in await refs.refusal("@Docs(:h p-stale)")


async def test_docs_come_from_the_python_environment_that_the_scope_names(rig, refs):
    library = rig.outside / "lib/python3.12/site-packages"
    library.mkdir(parents=True)
    (library / "only_here.py").write_text('"""Found it."""')
    python = rig.outside / "bin/python3"
    python.parent.mkdir()
    python.touch(0o755)
    assert "is not in" in await refs.refusal("@Docs(only_here)")
    for variables in {"VIRTUAL_ENV": str(rig.outside)}, {"PATH": str(python.parent)}:
        assert "Found it." in (await refs.one("@Docs(only_here)", variables=variables)).text
