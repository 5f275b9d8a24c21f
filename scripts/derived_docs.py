"""The parts of doc/ that come from the code. A test fails when they are out of date."""

import json
import re
import textwrap
from pathlib import Path

from lca_core.config.schema import ProviderSettings, Settings, flatten_settings

DOC = Path(__file__).resolve().parents[1] / "doc"


def _between(text: str, start: str, end: str, middle: str) -> str:
    before, rest = text.split(start, 1)
    return before + start + middle + rest[rest.index(end) :]


def derived() -> dict[Path, str]:
    keys = (*flatten_settings(Settings.model_validate({})), *flatten_settings(ProviderSettings(), "providers.NAME."))
    rows = [(key, json.dumps(value), about) for key, value, about in keys]
    table = "".join(f"| `{key}` | `{default}` | {about} |\n" for key, default, about in rows)
    page = _between((DOC / "settings.md").read_text("utf-8"), "| Meaning |\n|---|---|---|\n", "\n## ", table)
    entries = "".join(
        f"{'*lca-' + key + '*':>78}\n{key}  (default {default})\n"
        f"{textwrap.fill(about, 78, initial_indent='    ', subsequent_indent='    ')}\n"
        for key, default, about in rows
    )
    manual = _between((DOC / "lca.txt").read_text("utf-8"), "Every setting ~\n", "\n=====", entries)
    tags = sorted(re.findall(r"(?<!\S)\*([^\s*|]+)\*(?!\S)", manual))
    return {
        DOC / "settings.md": page,
        DOC / "lca.txt": manual,
        DOC / "tags": "".join(f"{tag}\tlca.txt\t/*{tag}*\n" for tag in tags),
        DOC / "settings.schema.json": json.dumps(Settings.model_json_schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for path, text in derived().items():
        path.write_text(text, "utf-8", newline="\n")
