"""Confinement by macOS's Seatbelt, through sandbox-exec."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lca_core.environment.sandbox.network.loopback import MACHINE_LOOPBACK, Loopback
from lca_core.environment.sandbox.network.ports import listening_ports
from lca_core.environment.sandbox.rules import Launch, SandboxRules

PROGRAM = "/usr/bin/sandbox-exec"
# These services would start a program outside the sandbox, or hand over the keychain or the clipboard.
_PROFILE_START = """(version 1)
(allow default)
(deny appleevent-send lsopen job-creation)
(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.securityd.xpc")
  (global-name "com.apple.pasteboard.1") (global-name "com.apple.coreservices.launchservicesd"))
(deny signal)
(allow signal (target same-sandbox))
(deny file-write*)
(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper") (subpath "/dev/fd"))"""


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
        temporary = rules.temporary or rules.root
        env = rules.env | dict(rules.home.variables) | {"TMPDIR": str(temporary)}
        yield Launch([PROGRAM, *arguments(rules, temporary, listening_ports(MACHINE_LOOPBACK)), *argv], env)


def arguments(rules: SandboxRules, temporary: Path, busy_ports: Iterable[int]) -> list[str]:
    """Return the options of sandbox-exec.

    Paths go as parameters, so nothing in a name is read as a rule. A later rule overrides an earlier one.
    """
    parameters: list[str] = []

    def rule(action: str, paths: Iterable[Path | None], form: str = "(subpath {})") -> str:
        filters = []
        for path in filter(None, paths):
            name = f"P{len(parameters)}"
            parameters.extend(["-D", f"{name}={path}"])
            filters.append(form.format(f'(param "{name}")'))
        # A rule with no filter would apply to everything.
        return f"({action} {' '.join(filters)})" if filters else ""

    view = rules.home
    profile = [
        _PROFILE_START,
        # Metadata stays readable, or no path through the home folder could be resolved.
        rule("deny file-read-data file-read-xattr", view.emptied),
        rule("allow file-read-data file-read-xattr", (rules.root, *rules.writable, *view.readable, rules.cache_folder)),
        rule("allow file-write*", [temporary] if rules.read_only else (rules.root, temporary, *rules.writable)),
        rule("deny file-read-data file-write*", (*rules.hidden, *view.hidden, *dict(view.replaced))),
        rule("allow file-read-data", [view.copies]),
        rule("allow file-read-data file-write*", [rules.cache_folder]),
        rule("deny file-write*", rules.locked),
        rule("deny file-write-unlink", rules.pinned, "(literal {})"),
        "(deny network*)",
        rule("allow network*", (rules.root, temporary)),
    ]
    if rules.network:
        profile.append('(allow network* (local ip) (remote ip) (literal "/private/var/run/mDNSResponder"))')
    else:
        # There is one loopback, so the services that are on it when the command starts are closed by port.
        profile.append('(allow network-bind network-inbound (local ip "localhost:*"))')
        profile.append('(allow network-outbound (remote ip "localhost:*"))')
        closed = sorted(set(busy_ports) - set(rules.ports))
        profile += [f'(deny network-outbound (remote ip "localhost:{port}"))' for port in closed]
    return [*parameters, "-p", "\n".join(profile), "--"]
