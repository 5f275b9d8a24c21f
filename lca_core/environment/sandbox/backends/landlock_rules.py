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
_CREATE_RULESET = 444
_ADD_RULE = 445
_RULE_PATH_BENEATH = 1
_RULE_NET_PORT = 2
_ASK_FOR_VERSION = 1

EXECUTE = 1 << 0
WRITE_FILE = 1 << 1
READ_FILE = 1 << 2
READ_DIR = 1 << 3
MAKE_DEVICE = 1 << 6 | 1 << 11
REFER = 1 << 13
TRUNCATE = 1 << 14
IOCTL_DEV = 1 << 15
RESOLVE_UNIX = 1 << 16

CONNECT_TCP = 1 << 1
ABSTRACT_SOCKETS_AND_SIGNALS = 1 << 0 | 1 << 1

NETWORK_ABI = 4
SCOPE_ABI = 6
UNIX_ABI = 9
_RIGHTS_FOR_FILES = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX
_FIRST_ABI = {REFER: 2, TRUNCATE: 3, IOCTL_DEV: 5, RESOLVE_UNIX: UNIX_ABI}


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _syscall(*arguments: int | bytes | None) -> int:
    converted = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result = int(_libc().syscall(*converted))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result


def kernel_abi() -> int:
    """Return the version of the kernel's Landlock, or 0 if it has none."""
    try:
        return _syscall(_CREATE_RULESET, None, 0, _ASK_FOR_VERSION)
    except OSError:
        return 0


def file_rights(abi: int) -> int:
    """Return all the rights that this version can restrict."""
    rights = REFER - 1  # The first version has every lower bit.
    for right, first_abi in _FIRST_ABI.items():
        if abi >= first_abi:
            rights |= right
    return rights


@contextmanager
def ruleset(
    files: int, grants: Iterable[tuple[Path | str, int]], network: int = 0, ports: Iterable[int] = (), scopes: int = 0
) -> Iterator[int]:
    """Create a ruleset, and yield its descriptor.

    It denies the rights `files` and `network`, except beneath the paths in `grants` and for connections to `ports`.
    """
    descriptor = _syscall(_CREATE_RULESET, struct.pack("=QQQ", files, network, scopes), 24, 0)
    try:
        for path, rights in grants:
            with suppress(FileNotFoundError, PermissionError):
                _grant(descriptor, path, rights & files)
        for port in ports:
            _syscall(_ADD_RULE, descriptor, _RULE_NET_PORT, struct.pack("=QQ", CONNECT_TCP, port), 0)
        yield descriptor
    finally:
        os.close(descriptor)


def _grant(descriptor: int, path: Path | str, rights: int) -> None:
    place = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        mode = os.fstat(place).st_mode
        if not stat.S_ISDIR(mode):
            rights &= _RIGHTS_FOR_FILES
        if rights and not stat.S_ISLNK(mode):
            _syscall(_ADD_RULE, descriptor, _RULE_PATH_BENEATH, struct.pack("=Qi", rights, place), 0)
    finally:
        os.close(place)
