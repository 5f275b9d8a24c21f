"""Landlock rulesets. They are built here and handed over as a descriptor, so the child needs only one call."""

import ctypes
import os
import stat
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

# The numbers of the system calls are the same on every architecture.
_CREATE, _ADD_RULE = 444, 445
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1 << 0, 1 << 1, 1 << 2, 1 << 3
MAKE_DEVICE = 1 << 6 | 1 << 11
REFER, TRUNCATE, IOCTL_DEV, RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
BIND_TCP, CONNECT_TCP = 1 << 0, 1 << 1
ABSTRACT_SOCKETS_AND_SIGNALS = 1 << 0 | 1 << 1
NETWORK_ABI, SCOPE_ABI, UNIX_ABI = 4, 6, 9
_FOR_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX
_SINCE = {REFER: 2, TRUNCATE: 3, IOCTL_DEV: 5, RESOLVE_UNIX: UNIX_ABI}


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _call(*arguments: int | bytes | None) -> int:
    result = int(_libc().syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result


def kernel_abi() -> int:
    """Zero without Landlock."""
    try:
        return _call(_CREATE, None, 0, 1)
    except OSError:
        return 0


def file_rights(abi: int) -> int:
    """All that this version can restrict."""
    return (REFER - 1) | sum(right for right, since in _SINCE.items() if abi >= since)


@contextmanager
def ruleset(
    files: int, grants: Iterable[tuple[Path | str, int]], network: int = 0, ports: Iterable[int] = (), scopes: int = 0
) -> Iterator[int]:
    """Denies the rights `files` and `network`, except beneath the paths in `grants` and for connections to `ports`."""
    descriptor = _call(_CREATE, struct.pack("=QQQ", files, network, scopes), 24, 0)
    try:
        for path, rights in grants:
            with suppress(FileNotFoundError, PermissionError):
                _grant(descriptor, path, rights & files)
        for port in ports:
            _call(_ADD_RULE, descriptor, 2, struct.pack("=QQ", CONNECT_TCP, port), 0)
        yield descriptor
    finally:
        os.close(descriptor)


def _grant(descriptor: int, path: Path | str, rights: int) -> None:
    place = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        mode = os.fstat(place).st_mode
        if (rights := rights if stat.S_ISDIR(mode) else rights & _FOR_FILES) and not stat.S_ISLNK(mode):
            _call(_ADD_RULE, descriptor, 1, struct.pack("=Qi", rights, place), 0)
    finally:
        os.close(place)
