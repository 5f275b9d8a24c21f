"""The program's entry, and its exit statuses. Each subcommand imports what it needs when it runs."""

import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from lca_core.frontends.cli.arguments import build_parser
from lca_core.frontends.cli.terminal import FAILED, INTERRUPTED, WRONG_USAGE, Terminal
from lca_core.frontends.startup import prepare_process, without_collection
from lca_core.protocol.errors import LcaError, UsageError, describe_error


def _dispatch(argv: list[str]) -> int:
    parser, commands = build_parser()
    then_chat = argv[:1] == ["--local"]
    if then_chat:
        argv = ["local", "--yes", *argv[1:]]
    is_project = len(argv) == 1 and argv[0] not in commands and not argv[0].startswith("-")
    if not argv or is_project:
        from lca_core.frontends.cli.launch import open_neovim

        open_neovim(argv[0] if argv else ".", commands)
    options = parser.parse_args(argv)
    options.then_chat = then_chat
    module, function = options.handler.split(".")
    prepare_process()
    with without_collection():
        handler = getattr(import_module(f"lca_core.frontends.cli.{module}"), function)
    return int(handler(options))


def main() -> NoReturn:
    errors = Terminal(sys.stderr)
    try:
        status = _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    except LcaError as error:
        errors.line(f"lca: {error}", "red")
        status = WRONG_USAGE if isinstance(error, UsageError) else FAILED
    except Exception as error:
        from lca_core.frontends.crashes import log_crash

        errors.line(f"lca: {describe_error(error)}. {log_crash(error)}", "red")
        status = FAILED
    with suppress(OSError):
        sys.stdout.flush()
    # A normal exit would wait for a thread that is still importing or searching.
    os._exit(status)
