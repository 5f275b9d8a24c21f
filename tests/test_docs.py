"""The docs agree with the code."""

import re
import sys
from types import ModuleType

import yaml

from lca_core.config.presets import PRESETS, Preset
from lca_core.llm.formats import FORMATS
from scripts.derived_docs import DOC, generate_docs

CORE = DOC.parent / "lca_core"


def test_derived_docs_are_current():
    assert [path.name for path, text in generate_docs().items() if path.read_text() != text] == [], "run scripts/docs"


def test_links_between_pages_lead_somewhere():
    pages = [DOC.parent / "README.md", *DOC.glob("*.md")]
    links = [page.parent / link for page in pages for link in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text())]
    assert links and [link for link in links if not link.exists()] == []


def architecture_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (DOC / "architecture.md").read_text(), re.DOTALL)


def test_the_files_that_the_architecture_names_exist():
    text = (DOC / "architecture.md").read_text()
    paths = set(re.findall(r"`((?:\w+/)+(?:\w+\.(?:py|lua))?)`", text)) - {"tests/tools/test_x.py"}
    assert len(paths) > 40
    assert [path for path in paths if not (DOC.parent / path).exists() and not (CORE / path).exists()] == []


async def test_the_example_of_a_tool_works(rig, chat):
    names = {}
    exec(architecture_blocks("python")[0], names)
    chat.session.add_tool(names["count_lines"])
    rig.write("a.txt", "one\ntwo\n")
    assert await chat.tool("count_lines", path="a.txt") == "2 lines"


async def test_the_example_of_a_wire_format_works(rig, chat, monkeypatch):
    module = ModuleType("plain")
    exec(architecture_blocks("python")[1], vars(module))
    monkeypatch.setitem(sys.modules, "plain", module)
    monkeypatch.setitem(FORMATS, "plain", "plain:PlainFormat")
    monkeypatch.setitem(PRESETS, "plain", Preset("plain", "A plain server", wire="plain"))
    (settings,) = architecture_blocks("yaml")
    rig.yaml(**yaml.safe_load(settings.replace("http://localhost:9000", rig.model.origin)), repoMap=False)
    rig.write("a.txt", "The content.")
    call = '<tool_call>{"name": "read_file", "arguments": {"path": "a.txt"}}</tool_call>'
    rig.model.routes["/v1/ask"] = lambda body: {"text": "Read." if "The content." in body["texts"][-1] else call}
    assert await chat.response("Read a.txt") == "Read."
