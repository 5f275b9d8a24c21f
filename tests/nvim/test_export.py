""":Lca export, as a CommonMark parser reads it."""

from markdown_it import MarkdownIt

from tests.support.chat import idle, told
from tests.support.model_server import say


def test_an_export_keeps_typed_markup_as_text(rig, nvim):
    rig.model.script(say("Use `List<String>`."))
    nvim.lua("require('lca').send(...)", "<!-- is never closed\nWhy is List<String> blank?")
    idle(nvim)
    nvim.command("Lca export out.md")
    told(nvim, "Exported to out.md")
    page = MarkdownIt("commonmark").render((rig.root / "out.md").read_text())
    assert "<p>&lt;!-- is never closed\nWhy is List&lt;String&gt; blank?</p>" in page
    assert page.endswith("<h2>LCA</h2>\n<p>Use <code>List&lt;String&gt;</code>.</p>\n")
