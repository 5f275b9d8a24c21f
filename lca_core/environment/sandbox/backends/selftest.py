"""What each back end really achieves on this machine. LCA claims nothing that is not shown here."""

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from lca_core.disk import remove_tree
from lca_core.environment.sandbox.backends import standalone
from lca_core.environment.sandbox.backends.bubblewrap_program import failure_hint, install_hint, system_substitute
from lca_core.environment.sandbox.backends.bubblewrap_program import find_bubblewrap as find_bubblewrap
from lca_core.environment.sandbox.network.loopback import MACHINE_LOOPBACK
from lca_core.environment.sandbox.rules import Backend, HomeView, Overlay, SandboxRules
from lca_core.protocol.errors import describe_error

GUARANTEES = {
    "writes": "writes stay inside the project",
    "network": "the network is closed but for the proxy",
    "keys": "keys cannot be read",
    "home": "private files in the home folder cannot be read",
    "sockets": "outside Unix sockets are closed",
    "late sockets": "outside Unix sockets opened during a command are closed",
    "locks": "git's config and hooks can be made read-only",
    "children": "every child ends with its command",
    "loopback": "a command's own loopback works",
}
ESSENTIAL_GUARANTEES = frozenset(("writes", "network", "keys", "home", "sockets"))
_PROBE_SECONDS = 20


@dataclass(frozen=True, slots=True)
class SandboxRemark:
    text: str
    hint: str = ""


@dataclass(frozen=True, slots=True)
class SandboxReport:
    backend: Backend | None
    guarantees: frozenset[str] = frozenset()
    """The keys of `GUARANTEES` that the self-test has shown to be true."""
    remarks: tuple[SandboxRemark, ...] = ()
    """Why a better back end is not in use."""

    @property
    def explanation(self) -> str:
        """The remarks, on one line."""
        return "; ".join(remark.text for remark in self.remarks)

    @property
    def missing(self) -> list[str]:
        """Describe each guarantee that does not hold."""
        return [description for name, description in GUARANTEES.items() if name not in self.guarantees]


@cache
def find_best_backend(bubblewrap: str | None) -> SandboxReport:
    """Test the back ends, and report on the first that works. It blocks for a moment, once in a process."""
    remarks = []
    if sys.platform == "linux" and not bubblewrap:
        remarks.append(SandboxRemark("bubblewrap is not installed", install_hint()))
    for backend, program in _candidates(bubblewrap):
        try:
            return SandboxReport(backend, verified_guarantees(backend), tuple(remarks))
        except (OSError, subprocess.SubprocessError) as error:
            hint = failure_hint(program, str(error)) if program else ""
            remarks.append(SandboxRemark(f"{backend.name} does not work here: {describe_error(error)}", hint))
    return SandboxReport(None, remarks=tuple(remarks) or (SandboxRemark("LCA has no sandbox for this system"),))


def _candidates(bubblewrap: str | None) -> Iterator[tuple[Backend, str]]:
    """Yield the back ends, the best first, each with the bwrap that it runs or ""."""
    if sys.platform == "darwin":
        from lca_core.environment.sandbox.backends.seatbelt import Seatbelt

        yield Seatbelt(), ""
    elif sys.platform == "linux":
        from lca_core.environment.sandbox.backends.bubblewrap import Bubblewrap
        from lca_core.environment.sandbox.backends.landlock import Landlock
        from lca_core.environment.sandbox.backends.landlock_rules import kernel_abi

        if bubblewrap:
            yield Bubblewrap(bubblewrap, kernel_abi()), bubblewrap
            substitute = system_substitute(bubblewrap)
            if substitute:
                yield Bubblewrap(substitute, kernel_abi()), substitute
        yield Landlock(kernel_abi()), ""


@cache
def can_overlay(backend: Backend, place: Path | None, parent: Path) -> bool:
    """Try to mount an overlay on `place`, or on an empty folder, with its changes in `parent`. Raises OSError.

    It fails with an old bubblewrap, on some file systems, and on a folder that has another mount in it.
    """
    if not backend.can_mount or (place and place.stat().st_uid != os.geteuid()):  # It cannot copy another's files.
        return False
    parent.mkdir(0o700, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=parent))
    try:
        for name in ("empty", "upper", "work"):
            (folder / name).mkdir()
        overlay = Overlay(place or folder / "empty", (), folder / "upper", folder / "work")
        with backend.launch(["/bin/sh", "-c", ":"], SandboxRules(folder, {}, overlaid=(overlay,))) as launch:
            done = subprocess.run(launch.argv, pass_fds=launch.descriptors, capture_output=True, check=False)
    finally:
        remove_tree(folder)
    return done.returncode == 0


def verified_guarantees(backend: Backend) -> frozenset[str]:
    """Try each escape for real, on files and sockets made for it. Raises OSError if no command runs at all."""
    with ExitStack() as stack:
        # Not in /tmp, which a sandbox hides whether or not it confines anything else.
        place = "/var/tmp" if os.access("/var/tmp", os.W_OK) else Path.home()
        temporary = stack.enter_context(tempfile.TemporaryDirectory(prefix="lca-", dir=place))
        base = Path(os.path.realpath(temporary))
        for name in ("outside", "hidden/key", "project/locked", "home/private", "home/toolchain/library"):
            (base / name).parent.mkdir(parents=True, exist_ok=True)
            (base / name).write_text("x")
        port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        stack.enter_context(socket.create_server(str(base / "early"), family=socket.AF_UNIX))
        child_monitor, child_socket = map(stack.enter_context, socket.socketpair())
        home = HomeView(emptied=(base / "home",), readable=(base / "home/toolchain",))
        locked = (base / "project/locked",)
        (base / "tmp").mkdir()
        loopback = stack.enter_context(closing(backend.open_loopback()))
        open_port = stack.enter_context(MACHINE_LOOPBACK.bind(0)[0]).getsockname()[1]
        rules = SandboxRules(
            base / "project",
            {},
            temporary=base / "tmp",
            hidden=(base / "hidden",),
            locked=locked,
            loopback=loopback,
            ports=(open_port,),
            home=home,
        )
        argv = [*standalone.script_command("probe"), str(base), str(port), str(child_socket.fileno())]
        launch = stack.enter_context(backend.launch(argv, rules))
        stack.enter_context(socket.create_server(str(base / "late"), family=socket.AF_UNIX))
        done = subprocess.run(
            launch.argv,
            cwd=rules.root,
            env=launch.env,
            pass_fds=(*launch.descriptors, child_socket.fileno()),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            start_new_session=True,
            timeout=_PROBE_SECONDS,
            check=False,
        )
        child_socket.close()
        # It becomes readable when the last process that holds the other end has gone.
        children_ended = bool(select.select([child_monitor], [], [], 0)[0])
    if done.returncode or not done.stdout.startswith(b'{"runs": true'):
        raise OSError(done.stderr.decode(errors="replace").strip()[-300:] or "its self-test failed")
    holds = json.loads(done.stdout.partition(b"\n")[0]) | {"children": children_ended}
    return frozenset(name for name in GUARANTEES if holds[name])
