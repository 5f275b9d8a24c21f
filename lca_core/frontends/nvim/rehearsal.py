"""What the core prepares on first use, and a first message always needs. The host does it while the user types."""

import importlib
import sys
from contextlib import suppress

from lca_core.guards.secrets import Redactor
from lca_core.llm.parsing.markers import markers
from lca_core.tools import BUILT_IN

_MODULES = (
    # Both HTTP clients load these for their first connection.
    *("anyio._backends._asyncio", "anyio._core._sockets", "anyio._core._streams", "sniffio"),
    *("lca_core.index.manifests", "lca_core.agent.honesty"),
)


def rehearse() -> None:
    """It sends nothing, and is quick the second time."""
    for name in _MODULES:
        with suppress(ImportError):  # A library may be arranged otherwise in another release.
            importlib.import_module(name)
    markers(True)
    # The patterns for secrets are compiled when a text first calls for them.
    (redactor := Redactor()).learn_environment()
    redactor.redact(f"{[tool.spec for tool in BUILT_IN]} token key secret password {'x' * 64}")
    if "anthropic" in sys.modules:
        _rehearse_a_refusal()


def _rehearse_a_refusal() -> None:
    """The SDK builds 200 schemas for its first error, and asking a local server what it is always draws one."""
    import anthropic
    import httpx2

    response = httpx2.Response(404, request=httpx2.Request("GET", "/"))
    anthropic.NotFoundError("", response=response, body={"type": "error", "error": {"type": "error", "message": ""}})
