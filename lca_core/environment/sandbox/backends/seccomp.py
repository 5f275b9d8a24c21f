"""A system-call filter for what neither namespaces nor Landlock cover: the kernel's keyring, and kinds of socket."""

import errno
import os
import platform
import socket
import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager

# For each machine: its audit architecture, socket(), and add_key(), request_key() and keyctl().
_MACHINES = {"x86_64": (0xC000003E, 41, (248, 249, 250)), "aarch64": (0xC00000B7, 198, (217, 218, 219))}
_IO_URING_SETUP = 425  # It can make sockets without socket().
_X32 = 0x40000000
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000

_Step = tuple[int, int, int, int]


def _on(value: int, result: int, test: int = _IF_EQUAL) -> list[_Step]:
    return [(test, 0, 1, value), (_RETURN, 0, 0, result)]


def _program(families: Collection[int], tcp: bool) -> list[_Step]:
    architecture, make_socket, keyring = _MACHINES[platform.machine()]
    absent, denied = _FAIL | errno.ENOSYS, _FAIL | errno.EACCES
    # A 32-bit program numbers its calls differently, and would pass unchecked.
    steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), (_RETURN, 0, 0, absent)]
    steps += [(_LOAD, 0, 0, _NUMBER), *_on(_X32, absent, _IF_AT_LEAST)]
    for number in (*keyring, _IO_URING_SETUP):
        steps += _on(number, absent)
    steps += [(_IF_EQUAL, 1, 0, make_socket), (_RETURN, 0, 0, _ALLOW), (_LOAD, 0, 0, _ARGUMENTS)]
    for family in families:
        steps += _on(family, _ALLOW)
    if tcp:
        steps += [(_IF_EQUAL, 2, 0, socket.AF_INET), (_IF_EQUAL, 1, 0, socket.AF_INET6), (_RETURN, 0, 0, denied)]
        steps += [(_LOAD, 0, 0, _ARGUMENTS + 8), (_AND, 0, 0, 0xF), (_IF_EQUAL, 1, 0, socket.SOCK_STREAM)]
        steps += [(_RETURN, 0, 0, denied), (_LOAD, 0, 0, _ARGUMENTS + 16)]
        steps += [*_on(0, _ALLOW), *_on(socket.IPPROTO_TCP, _ALLOW)]
    return [*steps, (_RETURN, 0, 0, denied)]


@contextmanager
def filter_pipe(families: Collection[int], tcp: bool = False) -> Iterator[int | None]:
    """A descriptor from which the filter can be read; None on an unknown machine.

    It allows sockets of those `families`, and plain TCP ones if `tcp`.
    """
    if platform.machine() not in _MACHINES:
        yield None
        return
    reading, writing = os.pipe()
    try:
        with open(writing, "wb") as pipe:
            pipe.write(b"".join(struct.pack("=HBBI", *step) for step in _program(families, tcp)))
        yield reading
    finally:
        os.close(reading)
