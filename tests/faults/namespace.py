"""Running a test as an ordinary user with its own mounts and its own network, which needs no root."""

import ctypes
import fcntl
import functools
import inspect
import multiprocessing
import os
import socket
import struct
import tempfile
import traceback
from contextlib import closing
from pathlib import Path

import pytest

from tests.faults.fronts import LONG
from tests.support.model_server import ModelServer
from tests.support.rig import Rig

_USER, _MOUNTS, _NETWORK = 0x10000000, 0x20000, 0x40000000
_READ_ONLY, _REMOUNT, _BIND = 1, 32, 4096
_SET_FLAGS, _UP = 0x8914, 1
_DETACH, _SUBREAPER = 2, 36
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result, what):
    if result:
        raise OSError(f"{what}: {os.strerror(ctypes.get_errno())}")


def _mount(source, target, kind=None, flags=0, options=""):
    names = os.fsencode(source), os.fsencode(target)
    _check(_libc.mount(*names, kind, ctypes.c_ulong(flags), options.encode()), f"mount {target}")


def cover(path, by):
    _mount(by, path, flags=_BIND)


class Disk:
    """A small, empty file system in place of a folder."""

    def __init__(self, folder):
        self.folder = folder
        _mount("tmpfs", folder, b"tmpfs", options="size=4m,mode=755")

    def fill(self, leaving=0):
        """`leaving` is in pages."""
        with open(self.folder / "ballast", "ab", buffering=0) as ballast, pytest.raises(OSError, match="No space"):
            while True:
                ballast.write(bytes(65536))
        os.truncate(ballast.name, os.path.getsize(ballast.name) - 4096 * leaving)

    def empty(self):
        (self.folder / "ballast").unlink(missing_ok=True)

    def protect(self, on=True):
        """A file that is open for writing stays so."""
        if on:
            cover(self.folder, self.folder)
            _mount("", self.folder, flags=_REMOUNT | _BIND | _READ_ONLY)
        else:
            _check(_libc.umount2(os.fsencode(self.folder), _DETACH), "umount")


def orphans(*known):
    """The running children of an isolated test but for `known`. A process whose parent has ended becomes one."""
    listed = Path(f"/proc/self/task/{os.getpid()}/children").read_text()
    return [pid for pid in map(int, listed.split()) if pid not in known and not os.waitpid(pid, os.WNOHANG)[0]]


def _enter():
    _check(_libc.prctl(_SUBREAPER, ctypes.c_ulong(1), *[ctypes.c_ulong(0)] * 3), "prctl")
    user, group = os.geteuid(), os.getegid()
    _check(_libc.unshare(_USER | _MOUNTS | _NETWORK), "unshare")
    # This process keeps its rights over the namespaces. What it starts has none, since it is not root in them.
    for name, text in ("setgroups", "deny"), ("uid_map", f"1000 {user} 1"), ("gid_map", f"1000 {group} 1"):
        Path("/proc/self", name).write_text(text)
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def isolated(test):
    """The test runs in a child process. Its first argument is a rig made there, since a server must be inside too."""

    def inside(base, arguments, verdict):
        try:
            _enter()
            with closing(ModelServer()) as model:
                test(Rig(Path(base), model), **arguments)
            verdict.send("")
        except BaseException:
            verdict.send(traceback.format_exc())

    @functools.wraps(test)
    def outside(**arguments):
        ours, theirs = multiprocessing.Pipe(duplex=False)
        with ours, tempfile.TemporaryDirectory(dir="/var/tmp", prefix="lca-test-") as base:
            child = multiprocessing.get_context("fork").Process(target=inside, args=(base, arguments, theirs))
            with theirs:
                child.start()
            try:
                assert ours.poll(3600 if LONG else 300), "the test hangs"
                if failure := ours.recv():
                    pytest.fail(failure, pytrace=False)
            finally:
                child.kill()
                child.join()

    _, *others = inspect.signature(test).parameters.values()
    outside.__signature__ = inspect.Signature(others)
    return pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")(outside)
