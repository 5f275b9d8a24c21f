"""The wire formats. A new one is a file with a `WireFormat`, and a line in FORMATS."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lca_core.llm.formats.base import WireFormat

FORMATS = {
    "openai": "lca_core.llm.formats.openai:OpenAiFormat",
    "responses": "lca_core.llm.formats.responses:ResponsesFormat",
    "anthropic": "lca_core.llm.formats.anthropic:AnthropicFormat",
}
"""By the name that a preset's `wire` gives. Each is imported on first use, since an SDK can take seconds to load."""


def load_format(name: str) -> "type[WireFormat]":
    """Import a format's class. It blocks."""
    wire_format: type[WireFormat] = resolve_name(FORMATS[name])
    return wire_format
