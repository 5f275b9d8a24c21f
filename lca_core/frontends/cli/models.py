"""`lca models` and `lca context`."""

import asyncio
import json
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable
from typing import TypeVar

from lca_core.config import layers, setup_file
from lca_core.frontends import servers
from lca_core.frontends.cli.place import working_directory
from lca_core.frontends.cli.terminal import FAILED, FINISHED, Terminal, warn
from lca_core.session.manager import SessionManager
from lca_core.session.session import Session

T = TypeVar("T")


def list_models(options: Namespace) -> int:
    setup_file.ensure_exists()
    out, loaded = Terminal(sys.stdout), layers.load(working_directory())
    warn(loaded.warnings)
    found = asyncio.run(servers.survey(loaded.providers))
    if options.json:
        for model in (model for provider in found for model in provider["models"]):
            del model["about"]  # Its wording is for people, and free to change.
        out.line(json.dumps(found, indent=2))
    else:
        width = max((len(model["name"]) for provider in found for model in provider["models"]), default=0)
        for provider in found:
            out.line(f"{provider['provider']}  {provider.get('url', '')}".rstrip(), "bold")
            for model in provider["models"]:
                out.line(f"  {model['name']:{width}}  {model['about']}".rstrip())
            if not provider["models"]:
                out.line(f"  {provider.get('error', 'It lists no model.')}", "red")
        if loaded.settings.routing.model_fields_set and any(provider["models"] for provider in found):
            out.line("\n".join(["", *asyncio.run(_ask_session(Session.explain_routing))]))
    return FINISHED if any("error" not in provider for provider in found) else FAILED


def raise_context(options: Namespace) -> int:
    Terminal(sys.stdout).line(asyncio.run(_ask_session(lambda session: session.enlarge_window(options.tokens))))
    return FINISHED


async def _ask_session(question: Callable[[Session], Awaitable[T]]) -> T:
    """Ask a chat that has no turn, and so leaves no file."""
    manager = SessionManager()
    try:
        return await question(manager.open(working_directory()))
    finally:
        await manager.close()
