"""Confinement by macOS's Seatbelt, through sandbox-exec."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lca_core.environment.sandbox.backends.seatbelt_profile import sandbox_exec_options
from lca_core.environment.sandbox.network.loopback import MACHINE_LOOPBACK, Loopback
from lca_core.environment.sandbox.network.ports import listening_ports
from lca_core.environment.sandbox.rules import Launch, SandboxRules

_PROGRAM = "/usr/bin/sandbox-exec"
# Python has no names for these values of confstr().
_CS_DARWIN_USER_TEMP_DIR = 65537
_CS_DARWIN_USER_CACHE_DIR = 65538
_JAVA_OVER_IPV4 = "-Djava.net.preferIPv4Stack=true"
"""The profile's "localhost" does not match the address that a dual-stack socket connects to."""


@dataclass(frozen=True)
class Seatbelt:
    name = "Seatbelt"
    can_lock_files = True
    can_mount = False
    can_open_ports = True

    def open_loopback(self) -> Loopback:
        return MACHINE_LOOPBACK

    @contextmanager
    def launch(self, argv: list[str], rules: SandboxRules) -> Iterator[Launch]:
        # mktemp, Java and Apple's tools ignore TMPDIR, and ask the system for a folder in /var/folders. It gives them
        # the subfolder that DIRHELPER_USER_DIR_SUFFIX names, so the user's own files there can stay closed.
        subfolder = f"lca-{rules.cache_folder.name}" if rules.cache_folder else "lca"
        system_temporary = _create_user_subfolder(_CS_DARWIN_USER_TEMP_DIR, subfolder)
        system_cache = _create_user_subfolder(_CS_DARWIN_USER_CACHE_DIR, subfolder)
        temporary = rules.temporary or system_temporary
        env = rules.env | dict(rules.home.variables)
        env |= {
            "DIRHELPER_USER_DIR_SUFFIX": subfolder,
            "TMPDIR": str(temporary),
            "XDG_RUNTIME_DIR": str(temporary),  # Without it, pnpm and others put their locks in /tmp, which is closed.
            "TMPPREFIX": str(temporary / "zsh"),
            "xcrun_db": str(system_cache / "xcrun_db"),
            "JAVA_TOOL_OPTIONS": f"{_JAVA_OVER_IPV4} {env.get('JAVA_TOOL_OPTIONS', '')}".strip(),
        }
        scratch = (temporary, system_temporary, system_cache, *filter(None, [rules.cache_folder]))
        options = sandbox_exec_options(rules, scratch, listening_ports(MACHINE_LOOPBACK))
        yield Launch([_PROGRAM, *options, "--", *argv], env)


def _create_user_subfolder(setting: int, name: str) -> Path:
    """Create a folder in one of the user's folders in /var/folders. Raises OSError."""
    parent = os.confstr(setting)
    if not parent:
        raise OSError("macOS names no temporary folder for this user")
    folder = Path(os.path.realpath(parent), name)
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder
