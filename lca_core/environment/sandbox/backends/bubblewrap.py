"""Confinement by bubblewrap: its own namespaces, and a read-only view of the machine."""

import os
import socket
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lca_core.environment.sandbox.backends import interpreter, landlock_rules, ports, seccomp
from lca_core.environment.sandbox.backends.landlock_rules import REFER, RESOLVE_UNIX, UNIX_ABI
from lca_core.environment.sandbox.backends.supervisor import LEFT_RUNNING
from lca_core.environment.sandbox.rules import Launch, SandboxRules

_EMPTIED = ("/tmp", "/run")
# NixOS and Guix keep the system's programs here.
_SYSTEM_LINKS = ("/run/current-system", "/run/opengl-driver")
_PERL = "/usr/bin/perl"
# supervisor.py, for the usual case of no ports. Python would take longer to start than the whole sandbox.
_PERL_SUPERVISOR = rf"""$fd = 0 + shift;
if ($fd >= 0) {{ syscall(446, $fd, 0) == 0 or die "lca sandbox: Landlock: $!\n"; open F, "<&=$fd"; close F }}
defined($child = fork) or die "lca sandbox: $!\n";
if (!$child) {{ exec {{$ARGV[0]}} @ARGV; warn "lca sandbox: $!\n"; exit 126 }}
0 while ($ended = wait) != $child && $ended > 0;
$status = $?;
0 while waitpid(-1, 1) > 0;
print "\n{LEFT_RUNNING}\n" if kill 0, -1;
exit($status & 127 ? 128 + ($status & 127) : $status >> 8)"""


@dataclass(frozen=True)
class Bubblewrap:
    program: str
    landlock_abi: int
    overlays: bool = False
    """Whether this bubblewrap and kernel can mount one."""
    name = "bubblewrap"
    locks = True

    @contextmanager
    def launch(self, argv: list[str], rules: SandboxRules) -> Iterator[Launch]:
        sockets = _listening_sockets(rules.root) if self.landlock_abi < UNIX_ABI else []

        def lost_a_race(output: str) -> bool:
            """A socket went away between being listed and being covered."""
            gone = (path for path in sockets if not os.path.exists(path))
            return output.startswith("bwrap: ") and any(str(path) in output for path in gone)

        with ExitStack() as stack:
            # As the first process of its namespace, the supervisor cannot exit before all the others have.
            options = ["--unshare-all", "--die-with-parent", "--as-pid-1", "--cap-drop", "ALL"]
            options += ["--share-net"] * rules.network + self._mounts(rules, sockets) + ["--chdir", str(rules.root)]
            families = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)
            if (program := stack.enter_context(seccomp.filter_pipe(families))) is not None:
                options += ["--seccomp", str(program)]
            ruleset = channel = -1
            if self.landlock_abi >= UNIX_ABI:
                # Any ruleset forbids moving files between folders unless it grants that.
                grants = [(Path("/"), REFER), (rules.root, RESOLVE_UNIX)]
                scopes = landlock_rules.ABSTRACT_SOCKETS_AND_SIGNALS
                ruleset = stack.enter_context(landlock_rules.ruleset(REFER | RESOLVE_UNIX, grants, scopes=scopes))
            attend = None
            if rules.ports and not rules.network:
                ours, theirs = map(stack.enter_context, socket.socketpair())
                attend, channel = partial(ports.relay, ours), theirs.fileno()
            if channel < 0 and os.access(_PERL, os.X_OK):
                supervisor = [_PERL, "-e", _PERL_SUPERVISOR, "--", str(ruleset)]
            else:
                numbers = ",".join(map(str, rules.ports))
                supervisor = [*interpreter.script("supervisor"), str(ruleset), "-1", str(channel), "0", numbers]
            descriptors = tuple(fd for fd in (program, ruleset, channel) if fd is not None and fd >= 0)
            env = rules.env | {"TMPDIR": "/tmp", "PERL_BADLANG": "0"}
            whole = [self.program, *options, "--", *supervisor, *argv]
            yield Launch(whole, env, descriptors, True, attend, lost_a_race, lifeline=True)

    def _mounts(self, rules: SandboxRules, sockets: list[Path]) -> list[str]:
        emptied = [Path(os.path.realpath(name)) for name in _EMPTIED if os.path.isdir(name)]
        needed = [path for path in _needed(rules) if _below(path, emptied)]
        writable = [rules.root, *rules.writable, *filter(None, [rules.own])]
        # Each place with its options. Among those for one place, a later one covers an earlier one.
        mounts: list[tuple[Path, list[str]]] = [(path, ["--tmpfs", str(path)]) for path in emptied]
        for path in needed:
            if not (path in writable or _below(path, writable)):
                mounts.append((path, ["--ro-bind-try", os.path.realpath(path), str(path)]))
        mounts += [(path, _overlay(path, rules.own)) for path in rules.overlaid if self.overlays and rules.own]
        mounts += [(path, ["--bind", str(path), str(path)]) for path in (*writable, *rules.pinned)]
        mounts += [(path, ["--ro-bind", str(path), str(path)]) for path in rules.locked]
        for path in (*rules.hidden, *sockets):
            if path in writable or _below(path, (*needed, *writable)) or not _below(path, (*emptied, *rules.hidden)):
                folder = ["--perms", "0555", "--tmpfs", str(path)]
                mounts.append((path, folder if path.is_dir() else ["--ro-bind", "/dev/null", str(path)]))
        ordered = (option for _, options in sorted(mounts, key=lambda mount: len(mount[0].parts)) for option in options)
        return ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", *ordered]


def _below(path: Path, folders: Iterable[Path]) -> bool:
    # On text, since this runs for every command and pathlib's own test is many times slower.
    return str(path).startswith(tuple(f"{folder}/" for folder in folders))


def _needed(rules: SandboxRules) -> list[Path]:
    """What commands must see even if it lies in a folder that is emptied."""
    names = [*filter(os.path.exists, _SYSTEM_LINKS), sys.base_prefix, rules.env.get("HOME", "/")]
    for folder in filter(os.path.isabs, rules.env.get("PATH", "").split(os.pathsep)):
        # A toolchain's libraries lie beside its bin folder.
        beside = os.path.dirname(folder) if os.path.basename(folder) == "bin" else folder
        names += [beside if beside not in _EMPTIED else folder] if folder.startswith(_EMPTIED) else []
    if rules.network:
        names.append(os.path.realpath("/etc/resolv.conf"))
    paths = {Path(name) for name in names if name not in ("/", *_EMPTIED)}
    return [path for path in paths if not _below(path, paths)]


def _overlay(path: Path, own: Path | None) -> list[str]:
    # Beside the cache folder and not in it, so that no command can put a link in their place.
    base = f"{own}-overlays/{path.as_posix().strip('/').replace('/', '-')}"
    for part in ("upper", "work"):
        os.makedirs(f"{base}/{part}", 0o700, exist_ok=True)
    return ["--overlay-src", str(path), "--overlay", f"{base}/upper", f"{base}/work", str(path)]


def _listening_sockets(root: Path) -> list[Path]:
    """A read-only mount does not stop a connection, so without Landlock each socket is covered."""
    with suppress(OSError), open("/proc/net/unix", errors="surrogateescape") as table:
        names = {fields[7] for line in table if len(fields := line.rstrip("\n").split(None, 7)) == 8}
        paths = {Path(os.path.realpath(name)) for name in names if name.startswith("/")}
        return [path for path in paths if not path.is_relative_to(root) and os.path.exists(path) and path.is_socket()]
    return []
