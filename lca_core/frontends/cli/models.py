"""`lca models` and `lca context`."""

import asyncio
import json
import sys
from argparse import Namespace
from collections.abc import Awaitable, Callable
from typing import TypeVar

from lca_core.config import layers, setup_file
from lca_core.frontends import server_checks
from lca_core.frontends.cli.cwd import working_directory
from lca_core.frontends.cli.terminal import FAILED, FINISHED, Terminal, warn
from lca_core.frontends.startup import user_variables
from lca_core.llm import model_table
from lca_core.protocol.messages import Json
from lca_core.session.manager import SessionManager
from lca_core.session.session import Session

T = TypeVar("T")


def list_models(options: Namespace) -> int:
    setup_file.ensure_exists()
    loaded = layers.load(working_directory(), variables=user_variables())
    warn(loaded.warnings)
    forgotten = model_table.all_quirks()
    providers = asyncio.run(server_checks.list_models(loaded.providers))
    if forgotten:
        names = ", ".join(dict.fromkeys(entry.model for entry in forgotten))
        Terminal(sys.stderr).line(f"Forgot what was learned about {names}.", "dim")
    models = [model for provider in providers for model in provider["models"]]
    out = Terminal(sys.stdout)
    if options.json:
        for model in models:
            del model["about"]  # Its wording is for people, and free to change.
        out.line(json.dumps(providers, indent=2))
    else:
        name_width = max((len(model["name"]) for model in models), default=0)
        for provider in providers:
            _print_provider(out, provider, name_width)
        if models and loaded.settings.routing.model_fields_set:
            explanation = asyncio.run(_ask_session(Session.explain_routing))
            out.line("\n".join(["", *explanation]))
    return FINISHED if any("error" not in provider for provider in providers) else FAILED


def _print_provider(out: Terminal, provider: Json, name_width: int) -> None:
    out.line(f"{provider['provider']}  {provider.get('url', '')}".rstrip(), "bold")
    for model in provider["models"]:
        out.line(f"  {model['name']:{name_width}}  {model['about']}".rstrip())
    if not provider["models"]:
        out.line(f"  {provider.get('error', 'It lists no model.')}", "red")


def raise_context(options: Namespace) -> int:
    Terminal(sys.stdout).line(asyncio.run(_ask_session(lambda session: session.enlarge_window(options.tokens))))
    return FINISHED


async def _ask_session(question: Callable[[Session], Awaitable[T]]) -> T:
    """Ask a chat that has no turn, and so leaves no file."""
    manager = SessionManager(variables=user_variables())
    try:
        return await question(manager.open(working_directory()))
    finally:
        await manager.close()
