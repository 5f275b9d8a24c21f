"""A chat as Markdown."""

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lca_core.frontends import export
from lca_core.protocol.errors import LcaError
from lca_core.protocol.events import Notice, Plan, Reasoning, Text, ToolEnded, TurnEnded, Usage, User, to_json

EXPECTED = """\
# A &lt;b&gt; title

## You

Look

Image: `shot.png`

<details><summary>a.md · 3 lines</summary>

````md
```
inner
```
````

</details>

## LCA

<details><summary>Reasoning</summary>

```
Hm.
```

</details>

Cut short:
~~~py
x = (
~~~

<p>Run &lt;rm&gt; · denied</p>

- [x] One

> Careful. Very.

**Done**

- edited `a.py`
- ran `` echo `id` ``: did not finish
"""


def test_every_kind_of_event_and_an_unknown_one():
    events = [
        to_json(User("Look", ["shot.png"])),
        {"type": "attached", "title": "a.md", "summary": "3 lines", "detail": "```\ninner\n```\n", "language": "md"},
        {"type": "from_the_future", "text": 7},
        to_json(Reasoning("Hm.")),
        to_json(Text("Cut sh")),
        to_json(Text("ort:\n~~~py\nx = (")),
        to_json(Usage(1, 2)),
        to_json(ToolEnded("1", "execute_command", "Run <rm>", "denied", "denied")),
        to_json(Plan([{"text": "One", "status": "done"}])),
        to_json(Notice("warning", "Careful.", "Very.")),
        to_json(
            TurnEnded(
                "finished",
                "Done",
                files=[{"path": "a.py", "change": "edited"}],
                commands=[{"command": "echo `id`", "status": None}],
            )
        ),
    ]
    assert export.markdown("A <b>\ntitle", events) == EXPECTED


PARSERS = [MarkdownIt("commonmark"), MarkdownIt("commonmark").enable("table")]
OWN_HTML = re.compile(r"<details><summary>[^<>]*</summary>\n|</details>\n?|<p>[^<>]*</p>\n?")
MARKUP = [
    *("<!--", "-->", "<b>", "</details>", "<script", "<?", "<![CDATA[", "<!x@a.b>", "<http://a>", "<a@b.c>", "<", ">"),
    *("`", "``", "```", "~~~", "\\", "\n", "\n", "\n\n", "\r", " ", "    ", "\t", "- ", "1. ", "> ", "# ", "word"),
    *("[", "]", "](", ")", "[a]", "[a]: ", '"', "![", "|", "\n|-|-|\n", "&lt;", "*"),
]


def everywhere(text):
    """Export a chat that has the text in every place that takes any."""
    events = [
        User(text, [text]),
        User(text),
        Reasoning(text),
        Text(text),
        Plan([{"text": text, "status": "done"}]),
        Text(text),
        ToolEnded("1", "read_file", text, "ok", text, detail=text, language=text),
        Notice("warning", text, text),
        TurnEnded("finished", text, files=[{"path": text, "change": "edited"}], denied=[text]),
        User("The end"),
    ]
    return export.markdown(text, map(to_json, events))


@given(st.lists(st.sampled_from(MARKUP), max_size=12).map("".join))
@settings(max_examples=200, deadline=None, derandomize=True)
def test_no_markup_becomes_html_or_reaches_the_next_message(text):
    for parser in PARSERS:
        tokens = parser.parse(everywhere(text))
        raw = [
            token.content for token in tokens if token.type == "html_block" and not OWN_HTML.fullmatch(token.content)
        ]
        raw += [child.content for token in tokens for child in token.children or () if child.type == "html_inline"]
        assert raw == []
        assert parser.renderer.render(tokens, parser.options, {}).endswith("<h2>You</h2>\n<p>The end</p>\n")


@pytest.mark.parametrize(
    "text",
    [
        "<!-- is never closed",
        "Why is List<String> blank?",
        "</details> & <b>",
        "[error]: timeout",
        "`a<b>` <i>",
        "~~~ <b>",
    ],
)
def test_markup_is_shown_as_text_in_every_place(text):
    shown = html.unescape(re.sub("<[^>]*>", "", PARSERS[0].render(everywhere(text))))
    assert shown.replace("`", "").count(text.replace("`", "")) == 15


@pytest.mark.parametrize(
    "text",
    [
        "# Use `List<String>`\n\n**Bold**, a < b, \\<i>, <https://example.com> and [it](<a b.md>) or [1].\n\n[1]: b.md",
        "1. Step\n\n   ```html\n   <!-- open\n   ```\n\n> ~~~\n> </details>\n> ~~~\n\n    <indented>",
        "| Type | Use |\n|---|---|\n| `Map<K, V>` | ``a`<b>`` |",
        "- A fence that ends with its list\n  ```\n  <b>",
    ],
)
def test_code_and_markdown_are_unchanged(text):
    assert export.markdown("T", [to_json(Text(text))]) == f"# T\n\n## LCA\n\n{text}\n"


def test_only_a_plain_file_is_written(tmp_path):
    target = tmp_path / "target"
    target.write_text("precious")
    link = tmp_path / "chat.md"
    link.symlink_to(target)
    for path in (link, tmp_path, tmp_path / "missing" / "chat.md"):
        with pytest.raises(LcaError, match=path.name):
            export.write(path, "text", replace=True)
    assert not export.write(target, "text", replace=False)
    assert target.read_text() == "precious"
