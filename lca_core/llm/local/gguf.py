"""Read and write the header of a GGUF file, llama.cpp's format: its metadata and its table of tensors."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from lca_core.protocol.errors import UsageError, describe_error
from lca_core.protocol.messages import Json

ALIGNMENT = 32
# Types of tensor.
F32 = 0
Q8_0 = 8

_MAGIC = b"GGUF"
_VERSION = 3
# Types of metadata value.
_UINT32 = 4
_INT32 = 5
_FLOAT32 = 6
_BOOL = 7
_STRING = 8
_ARRAY = 9
_STRUCT_FORMATS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_VALUE_TYPES = {int: _UINT32, float: _FLOAT32, bool: _BOOL, str: _STRING}
_MAX_STRING_BYTES = 1 << 26


@dataclass(frozen=True, slots=True)
class Tensor:
    name: str
    shape: Sequence[int]
    """Outermost first."""
    kind: int
    size: int


def padding(size: int) -> bytes:
    return bytes(-size % ALIGNMENT)


def encode_header(metadata: Json, tensors: Sequence[Tensor]) -> bytes:
    """Encode what comes before the tensors' bytes, which follow in this order, each with its `padding`."""
    parts = [_MAGIC, struct.pack("<IQQ", _VERSION, len(tensors), len(metadata))]
    for key, value in metadata.items():
        parts.append(_pack(_STRING, key))
        if isinstance(value, list):
            kind = _STRING if isinstance(value[0], str) else _INT32
            parts.append(struct.pack("<IIQ", _ARRAY, kind, len(value)))
            parts += [_pack(kind, item) for item in value]
        else:
            kind = _VALUE_TYPES[type(value)]
            parts += [_pack(_UINT32, kind), _pack(kind, value)]
    offset = 0
    for tensor in tensors:
        rank = len(tensor.shape)
        parts.append(_pack(_STRING, tensor.name))
        parts.append(struct.pack(f"<I{rank}QIQ", rank, *reversed(tensor.shape), tensor.kind, offset))
        offset += tensor.size + len(padding(tensor.size))
    data = b"".join(parts)
    return data + padding(len(data))


def read_metadata(path: Path) -> Json:
    """Read the metadata, without its arrays. Raises UsageError."""
    try:
        with path.open("rb") as file:
            if file.read(4) != _MAGIC or _read(file, _UINT32) not in (2, _VERSION):
                raise ValueError("it does not begin as one")
            _, count = struct.unpack("<QQ", file.read(16))
            metadata = {}
            for _ in range(count):
                key = _read(file, _STRING)
                kind = _read(file, _UINT32)
                value = _read(file, kind)
                if value is not None:
                    metadata[key] = value
            return metadata
    except (OSError, ValueError, OverflowError, KeyError, RecursionError, struct.error) as error:
        reason = describe_error(error) if isinstance(error, OSError | ValueError) else "it is cut short or damaged"
        raise UsageError(f"Cannot read {path} as a GGUF file: {reason}.", "Get it again, or name another.") from error


def trained_context(metadata: Json) -> int:
    """Return the longest context that a model can take, or 0 if it does not say."""
    return int(metadata.get(f"{metadata.get('general.architecture')}.context_length") or 0)


def _pack(kind: int, value: Any) -> bytes:
    if kind == _STRING:
        data: bytes = value.encode()
        return struct.pack("<Q", len(data)) + data
    return struct.pack(f"<{_STRUCT_FORMATS[kind]}", value)


def _read(file: BinaryIO, kind: int) -> Any:
    """Read one value. Skip an array, and return None for it."""
    if kind == _STRING:
        (length,) = struct.unpack("<Q", file.read(8))
        if length > _MAX_STRING_BYTES:
            raise ValueError("it is damaged")
        return file.read(length).decode(errors="replace")
    if kind == _ARRAY:
        inner, count = struct.unpack("<IQ", file.read(12))
        if inner in _STRUCT_FORMATS:
            file.seek(count * struct.calcsize(_STRUCT_FORMATS[inner]), 1)
        else:
            for _ in range(count):
                _read(file, inner)
        return None
    layout = f"<{_STRUCT_FORMATS[kind]}"
    return struct.unpack(layout, file.read(struct.calcsize(layout)))[0]
