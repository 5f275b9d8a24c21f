"""Offering the language_server tool once the editor has a server."""

from contextlib import suppress

from lca_core.agent.hooks import Hook
from lca_core.agent.runtime import Runtime
from lca_core.agent.toolset import ToolRegistry
from lca_core.protocol.errors import ToolError


class LanguageServerOffer(Hook):
    """The tool stays if the server stops, since each change of the tools costs the model's prompt cache."""

    def __init__(self, tools: ToolRegistry) -> None:
        self._tools = tools

    async def on_message(self, runtime: Runtime) -> None:
        if not (self._tools.offers_language_server or runtime.workspace.is_private):
            with suppress(ToolError):
                self._tools.offers_language_server = await runtime.workspace.editor.has_language_server()
