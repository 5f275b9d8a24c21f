"""The docs agree with the code."""

import re
from types import SimpleNamespace

from lca_core.environment.files.workspace import Workspace
from lca_core.protocol.editor import Editor
from lca_core.tools import tool
from scripts.derived_docs import DOC, generate_docs


def test_derived_docs_are_current():
    assert [path.name for path, text in generate_docs().items() if path.read_text() != text] == [], "run scripts/docs"


def test_links_between_pages_lead_somewhere():
    pages = [DOC.parent / "README.md", *DOC.glob("*.md")]
    links = [page.parent / link for page in pages for link in re.findall(r"\]\(([\w./-]+)[)#]", page.read_text())]
    assert links and [link for link in links if not link.exists()] == []


async def test_the_example_of_a_tool_works(tmp_path, lca_home):
    (code,) = re.findall(r"```python\n(.*?)```", (DOC / "architecture.md").read_text(), re.DOTALL)
    exec(code, names := vars(tool).copy())
    (root := tmp_path / "project").mkdir()
    (root / "a.txt").write_text("one\ntwo\n")
    example, context = names["count_lines"], SimpleNamespace(workspace=Workspace(root, Editor(), None))
    assert example.spec.parameters["required"] == ["path"]
    assert (await example.prepare(example.parse({"path": "a.txt"}), context)).text == "2 lines"
