"""The folder in which a subcommand works."""

from pathlib import Path

from lca_core.protocol.errors import UsageError


def working_directory() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise UsageError("The working directory no longer exists.", "Change to a project's folder.") from None
