"""A system-call filter for what neither namespaces nor Landlock cover: the kernel's keyring, and kinds of socket."""

import errno
import os
import platform
import socket
import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class _Machine(NamedTuple):
    audit_architecture: int
    socket_call: int
    keyring_calls: tuple[int, ...]
    """add_key(), request_key() and keyctl()."""
    send_calls: tuple[int, ...]
    """sendto(), sendmsg() and sendmmsg()."""


class _Instruction(NamedTuple):
    """One instruction of classic BPF. A test skips as many instructions as its outcome says."""

    code: int
    skip_if_true: int
    skip_if_false: int
    value: int


_MACHINES = {
    "x86_64": _Machine(0xC000003E, 41, (248, 249, 250), (44, 46, 307)),
    "aarch64": _Machine(0xC00000B7, 198, (217, 218, 219), (206, 211, 269)),
}
_IO_URING_SETUP = 425  # It can make sockets without socket().
_FIRST_X32_CALL = 0x40000000
_SOCKET_TYPE_MASK = 0xF
_MSG_FASTOPEN = 0x20000000

# Instruction codes.
_LOAD = 0x20
_AND = 0x54
_IF_EQUAL = 0x15
_IF_AT_LEAST = 0x35
_IF_ANY_BIT = 0x45
_RETURN = 0x06

# Offsets in the kernel's seccomp_data. Those of a socket are the arguments of socket().
_CALL_NUMBER = 0
_ARCHITECTURE = 4
_SOCKET_FAMILY = 16
_SOCKET_TYPE = 24
_SOCKET_PROTOCOL = 32
_SEND_FLAGS = (40, 32, 40)
"""The argument that holds the flags, for each of `send_calls`."""

# Results.
_ALLOW = 0x7FFF0000
_ASK_SUPERVISOR = 0x7FC00000
_NO_SUCH_CALL = 0x00050000 | errno.ENOSYS
_DENIED = 0x00050000 | errno.EACCES


def _load(offset: int) -> _Instruction:
    return _Instruction(_LOAD, 0, 0, offset)


def _return(result: int) -> _Instruction:
    return _Instruction(_RETURN, 0, 0, result)


def _return_if(value: int, result: int, test: int = _IF_EQUAL) -> list[_Instruction]:
    return [_Instruction(test, 0, 1, value), _return(result)]


def _return_unless(value: int, result: int) -> list[_Instruction]:
    return [_Instruction(_IF_EQUAL, 1, 0, value), _return(result)]


def _program(families: Collection[int], tcp: bool) -> list[_Instruction]:
    machine = _MACHINES[platform.machine()]
    # A 32-bit program numbers its calls differently, and would pass unchecked.
    program = [_load(_ARCHITECTURE), *_return_unless(machine.audit_architecture, _NO_SUCH_CALL)]
    program += [_load(_CALL_NUMBER), *_return_if(_FIRST_X32_CALL, _NO_SUCH_CALL, _IF_AT_LEAST)]
    for number in (*machine.keyring_calls, _IO_URING_SETUP):
        program += _return_if(number, _NO_SUCH_CALL)
    if tcp:
        program += _refuse_fast_open(machine)
    program += _return_unless(machine.socket_call, _ALLOW)
    program.append(_load(_SOCKET_FAMILY))
    for family in families:
        program += _return_if(family, _ALLOW)
    if tcp:
        program += _pass_on_plain_tcp()
    program.append(_return(_DENIED))
    return program


def _refuse_fast_open(machine: _Machine) -> list[_Instruction]:
    """Return the instructions that refuse to connect by sending, which Landlock may not check."""
    program = []
    for number, flags in zip(machine.send_calls, _SEND_FLAGS, strict=True):
        check = [_load(flags), *_return_if(_MSG_FASTOPEN, _DENIED, _IF_ANY_BIT), _return(_ALLOW)]
        program += [_Instruction(_IF_EQUAL, 0, len(check), number), *check]
    return program


def _pass_on_plain_tcp() -> list[_Instruction]:
    """Return the instructions that have the supervisor make a TCP socket. The family must have been loaded."""
    return [
        _Instruction(_IF_EQUAL, 2, 0, socket.AF_INET),
        *_return_unless(socket.AF_INET6, _DENIED),
        _load(_SOCKET_TYPE),
        _Instruction(_AND, 0, 0, _SOCKET_TYPE_MASK),
        *_return_unless(socket.SOCK_STREAM, _DENIED),
        _load(_SOCKET_PROTOCOL),
        *_return_if(0, _ASK_SUPERVISOR),
        *_return_if(socket.IPPROTO_TCP, _ASK_SUPERVISOR),
    ]


def is_known_machine() -> bool:
    return platform.machine() in _MACHINES


@contextmanager
def filter_pipe(families: Collection[int], tcp: bool = False) -> Iterator[int | None]:
    """Yield a descriptor from which the filter can be read, or None on an unknown machine.

    It allows sockets of those `families`, and with `tcp` asks the supervisor for plain TCP ones.
    """
    if not is_known_machine():
        yield None
        return
    reading, writing = os.pipe()
    try:
        with open(writing, "wb") as pipe:
            pipe.write(b"".join(struct.pack("=HBBI", *instruction) for instruction in _program(families, tcp)))
        yield reading
    finally:
        os.close(reading)
