"""A chat as Markdown."""

import pytest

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
