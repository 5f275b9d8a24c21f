"""Confinement by Landlock and seccomp alone, for a machine without user namespaces.

There is one loopback, so a command gets none. Rights only add up, so nothing inside the project can be locked.
"""

import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lca_core.environment.sandbox.backends import interpreter, seccomp
from lca_core.environment.sandbox.backends import landlock_rules as ll
from lca_core.environment.sandbox.rules import Launch, SandboxRules

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full")
_SHARED_MEMORY = "/dev/shm"  # Multiprocessing needs it.
_ALSO_HIDDEN = ("/dev/pts", "/run/user", "/run/secrets")


@dataclass(frozen=True)
class Landlock:
    abi: int
    name = "Landlock"
    locks = False

    @contextmanager
    def launch(self, argv: list[str], rules: SandboxRules) -> Iterator[Launch]:
        with ExitStack() as stack:
            temporary = tempfile.mkdtemp(prefix="lca-")
            stack.callback(shutil.rmtree, temporary, ignore_errors=True)
            every = ll.file_rights(self.abi)
            write = every & ~(ll.MAKE_DEVICE | ll.RESOLVE_UNIX)
            hidden = {*rules.hidden, *(Path(name) for name in _ALSO_HIDDEN if os.path.exists(name))}
            grants: list[tuple[Path | str, int]] = [("/", ll.READ_DIR), (rules.root, write | ll.RESOLVE_UNIX)]
            grants += [(path, ll.READ_FILE | ll.EXECUTE) for path in _all_but(hidden)]
            grants += [
                (path, write) for path in (*rules.writable, rules.own, temporary, _SHARED_MEMORY, *_DEVICES) if path
            ]
            ports = rules.ports if self.abi >= ll.NETWORK_ABI and not rules.network else ()
            network = ll.BIND_TCP | ll.CONNECT_TCP if self.abi >= ll.NETWORK_ABI and not rules.network else 0
            scopes = ll.ABSTRACT_SOCKETS_AND_SIGNALS if self.abi >= ll.SCOPE_ABI else 0
            ruleset = stack.enter_context(ll.ruleset(every, grants, network, ports, scopes))
            # Where Landlock cannot tell one Unix socket from another, there are none.
            families = [socket.AF_NETLINK, *[socket.AF_UNIX] * (self.abi >= ll.UNIX_ABI)]
            families += [socket.AF_INET, socket.AF_INET6] * rules.network
            program = stack.enter_context(seccomp.filter_pipe(families, tcp=bool(ports)))
            supervisor = [
                *interpreter.script("supervisor"),
                str(ruleset),
                str(-1 if program is None else program),
                "-1",
                str(os.getpid()),
                "",
            ]
            descriptors = (ruleset,) if program is None else (ruleset, program)
            yield Launch([*supervisor, *argv], rules.env | {"TMPDIR": temporary}, descriptors, supervised=True)


def _all_but(hidden: set[Path]) -> Iterator[Path]:
    """Places that together cover the whole machine except `hidden`."""
    above = {parent for path in hidden for parent in path.parents} | {Path("/")}
    for folder in above:
        with suppress(OSError):
            if hidden.isdisjoint((folder, *folder.parents)):
                yield from (path for path in folder.iterdir() if path not in above and path not in hidden)
