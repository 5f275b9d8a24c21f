"""The head of a GGUF file, llama.cpp's format: its metadata and its table of tensors."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from lca_core.protocol.errors import UsageError, describe_error
from lca_core.protocol.messages import Json

ALIGNMENT = 32
F32, F16, BF16 = 0, 1, 30

_MAGIC, _VERSION = b"GGUF", 3
_UINT32, _INT32, _FLOAT32, _BOOL, _STRING, _ARRAY = 4, 5, 6, 7, 8, 9
_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_KINDS = {int: _UINT32, float: _FLOAT32, bool: _BOOL, str: _STRING}
_LONGEST_STRING = 1 << 26


@dataclass(frozen=True, slots=True)
class Tensor:
    name: str
    shape: Sequence[int]
    """Outermost first."""
    kind: int
    size: int


def padding(size: int) -> bytes:
    return bytes(-size % ALIGNMENT)


def head(metadata: Json, tensors: Sequence[Tensor]) -> bytes:
    """What comes before the tensors' bytes, which follow in this order, each with its `padding`."""
    parts = [_MAGIC, struct.pack("<IQQ", _VERSION, len(tensors), len(metadata))]
    for key, value in metadata.items():
        parts.append(_packed(_STRING, key))
        if isinstance(value, list):
            kind = _STRING if isinstance(value[0], str) else _INT32
            parts += [struct.pack("<IIQ", _ARRAY, kind, len(value)), *(_packed(kind, item) for item in value)]
        else:
            parts += [_packed(_UINT32, kind := _KINDS[type(value)]), _packed(kind, value)]
    offset = 0
    for tensor in tensors:
        rank = len(tensor.shape)
        parts.append(_packed(_STRING, tensor.name))
        parts.append(struct.pack(f"<I{rank}QIQ", rank, *reversed(tensor.shape), tensor.kind, offset))
        offset += tensor.size + len(padding(tensor.size))
    data = b"".join(parts)
    return data + padding(len(data))


def read_metadata(path: Path) -> Json:
    """All but the arrays."""
    try:
        with path.open("rb") as file:
            if file.read(4) != _MAGIC or _read(file, _UINT32) not in (2, _VERSION):
                raise ValueError("it does not begin as one")
            _, count = struct.unpack("<QQ", file.read(16))
            pairs = ((_read(file, _STRING), _read(file, _read(file, _UINT32))) for _ in range(count))
            return {key: value for key, value in pairs if value is not None}
    except (OSError, ValueError, OverflowError, KeyError, RecursionError, struct.error) as error:
        why = describe_error(error) if isinstance(error, OSError | ValueError) else "it is cut short or damaged"
        raise UsageError(f"Cannot read {path} as a GGUF file: {why}.", "Get it again, or name another.") from error


def _packed(kind: int, value: Any) -> bytes:
    if kind == _STRING:
        return struct.pack("<Q", len(data := value.encode())) + bytes(data)
    return struct.pack(f"<{_NUMBERS[kind]}", value)


def _read(file: BinaryIO, kind: int) -> Any:
    if kind == _STRING:
        (length,) = struct.unpack("<Q", file.read(8))
        if length > _LONGEST_STRING:
            raise ValueError("it is damaged")
        return file.read(length).decode(errors="replace")
    if kind == _ARRAY:
        inner, count = struct.unpack("<IQ", file.read(12))
        if inner in _NUMBERS:
            file.seek(count * struct.calcsize(_NUMBERS[inner]), 1)
        else:
            for _ in range(count):
                _read(file, inner)
        return None
    layout = f"<{_NUMBERS[kind]}"
    return struct.unpack(layout, file.read(struct.calcsize(layout)))[0]
