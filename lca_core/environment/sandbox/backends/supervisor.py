"""The first process of a confined command: its arguments are RULESET FILTER CHANNEL PARENT PORTS PROGRAM.

It confines and starts the command, and ends all that the command leaves behind. The first three arguments are
descriptors, or -1. It runs as a script, so it imports nothing of LCA's, and as little else as it can.
"""

import ctypes
import os
import struct
import sys
from _signal import SIG_DFL, SIGHUP, SIGKILL, SIGPIPE, SIGXFSZ, signal  # type: ignore[import-not-found]

LEFT_RUNNING = "[What it left running in the background was ended.]"
NO_DESCRIPTOR = -1
_PR_SET_PDEATHSIG = 1
_PR_SET_SECCOMP = 22
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_SECCOMP_MODE_FILTER = 2
_INSTRUCTION_BYTES = 8
_LANDLOCK_RESTRICT_SELF = 446
_CAPABILITIES_V3 = 0x20080522


def _check(result: int, what: str) -> None:
    if result < 0:
        raise OSError(f"{what}: {os.strerror(ctypes.get_errno())}")


def _prctl(libc: ctypes.CDLL, option: int, value: int, data: bytes | None = None) -> None:
    _check(libc.prctl(option, ctypes.c_ulong(value), data, ctypes.c_ulong(0), ctypes.c_ulong(0)), "prctl")


def _confine(libc: ctypes.CDLL, ruleset: int, seccomp_filter: int) -> None:
    _prctl(libc, _PR_SET_NO_NEW_PRIVS, 1)
    _check(libc.capset(struct.pack("=Ii", _CAPABILITIES_V3, 0), bytes(24)), "capset")
    if ruleset >= 0:
        _check(libc.syscall(*map(ctypes.c_long, (_LANDLOCK_RESTRICT_SELF, ruleset, 0))), "Landlock")
        os.close(ruleset)
    if seccomp_filter >= 0:
        data = os.read(seccomp_filter, 32768)
        instructions = ctypes.create_string_buffer(data)
        program = struct.pack("@HP", len(data) // _INSTRUCTION_BYTES, ctypes.addressof(instructions))
        _prctl(libc, _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, program)
        os.close(seccomp_filter)


def _send_listeners(channel: int, ports: list[int]) -> None:
    """Listen on the sandbox's own loopback, and give the sockets to LCA, which is outside."""
    import socket

    with socket.socket(fileno=channel) as outside:
        for port in ports:
            for family, host in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"):
                try:
                    with socket.create_server((host, port), family=family) as listener:
                        socket.send_fds(outside, [b"."], [listener.fileno()])
                except OSError as error:
                    if family == socket.AF_INET:
                        os.write(2, f"lca sandbox: port {port} cannot be passed in: {error.strerror}\n".encode())


def _end_descendants() -> bool:
    """Kill every descendant, and return whether there were any.

    Orphans become children of this process, so it is enough to kill its children until none is left.
    """
    found = False
    while True:
        with open(f"/proc/self/task/{os.getpid()}/children") as listing:
            children = [int(pid) for pid in listing.read().split()]
        if not children:
            return found
        found = True
        for pid in children:
            os.kill(pid, SIGKILL)
            os.waitpid(pid, 0)


def _hang_up(*_: object) -> None:
    _end_descendants()
    os._exit(128 + SIGHUP)


def _exec_confined(libc: ctypes.CDLL, ruleset: int, seccomp_filter: int, argv: list[str]) -> None:
    """Replace this process with the confined command. It never returns."""
    try:
        for number in (SIGPIPE, SIGXFSZ):
            signal(number, SIG_DFL)
        _confine(libc, ruleset, seccomp_filter)
        os.execvp(argv[0], argv)
    except OSError as error:
        os.write(2, f"lca sandbox: {error}\n".encode())
    finally:
        os._exit(126)


def _wait_for(child: int) -> int:
    """Reap orphans until `child` exits, and return its status as a shell would."""
    while True:
        pid, wait_status = os.wait()
        if pid == child:
            status = os.waitstatus_to_exitcode(wait_status)
            return status if status >= 0 else 128 - status


def _main() -> None:
    ruleset, seccomp_filter, channel, parent = map(int, sys.argv[1:5])
    libc = ctypes.CDLL(None, use_errno=True)
    if os.getpid() != 1:
        signal(SIGHUP, _hang_up)
        _prctl(libc, _PR_SET_CHILD_SUBREAPER, 1)
        _prctl(libc, _PR_SET_PDEATHSIG, SIGHUP)
        if os.getppid() != parent:  # LCA was killed before that could hold.
            _hang_up()
    if channel >= 0:
        _send_listeners(channel, [int(port) for port in sys.argv[5].split(",")])
    child = os.fork()
    if child == 0:
        _exec_confined(libc, ruleset, seccomp_filter, sys.argv[6:])
    status = _wait_for(child)
    if _end_descendants():
        os.write(1, f"\n{LEFT_RUNNING}\n".encode())
    os._exit(status)


if __name__ == "__main__":
    _main()
