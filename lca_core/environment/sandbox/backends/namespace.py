"""A network namespace that outlasts a command, so that several commands share one loopback."""

import os
import shutil
import socket
import subprocess
import threading
from pathlib import Path

from lca_core.environment.sandbox.backends import standalone
from lca_core.environment.sandbox.network.loopback import Loopback

_SYSTEM_PATH = "/usr/bin:/bin:/run/current-system/sw/bin:/run/current-system/profile/bin"
_REPLY_SECONDS = 20
_MAX_ERROR_LENGTH = 300


class NetworkNamespace(Loopback):
    """A socket stays in the namespace in which it was made, so LCA uses those of the holder from outside."""

    is_private = True

    def __init__(self, bubblewrap: str) -> None:
        """Start the process that holds it. It blocks. Raises OSError."""
        nsenter = shutil.which("nsenter", path=_SYSTEM_PATH)
        if not nsenter:
            raise OSError("nsenter, of util-linux, is not installed")
        self._lock = threading.Lock()
        self._descriptors: list[int] = []
        self._channel, holder_end = socket.socketpair()
        self._channel.settimeout(_REPLY_SECONDS)
        # Without --dev, bubblewrap makes one user namespace, which then owns the network namespace.
        options = ["--unshare-user", "--unshare-net", "--ro-bind", "/", "/"]
        with holder_end:
            self._holder = subprocess.Popen(
                [bubblewrap, *options, "--", *standalone.script_command("namespace_holder")],
                stdin=holder_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd="/",
                env={},
                start_new_session=True,
            )
        pid, self._descriptors = self._receive()
        if not pid:
            _, errors = self._holder.communicate()
            self.close()
            raise OSError(errors.decode(errors="replace").strip()[-_MAX_ERROR_LENGTH:])
        user, network = (f"/proc/{os.getpid()}/fd/{descriptor}" for descriptor in self._descriptors)
        self.enter_command = (nsenter, f"--user={user}", f"--net={network}", "--preserve-credentials")
        self.tables = Path(f"/proc/{int(pid)}/net")

    def new_socket(self, family: socket.AddressFamily) -> socket.socket:
        with self._lock:
            self._channel.send(bytes([family]))
            reply, descriptors = self._receive()
        if not reply:
            raise OSError("the process that holds the sandbox's network has ended")
        if not descriptors:
            raise OSError(reply[0], os.strerror(reply[0]))
        return socket.socket(fileno=descriptors[0])

    def is_alive(self) -> bool:
        return self._holder.poll() is None

    def close(self) -> None:
        self._channel.close()
        while self._descriptors:
            os.close(self._descriptors.pop())
        with self._holder:  # Closes its pipe, and waits for it.
            pass

    def _receive(self) -> tuple[bytes, list[int]]:
        message, descriptors, _, _ = socket.recv_fds(self._channel, 16, 2)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        return message, descriptors
