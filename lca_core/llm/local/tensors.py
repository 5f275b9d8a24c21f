"""Read the tensors of a safetensors file, and encode them as llama.cpp names, orders and stores them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lca_core.config.nesting import load_json
from lca_core.llm.local import gguf

_SOURCE_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_BLOCK_LENGTH = 32
_BLOCK = np.dtype([("scale", "<f2"), ("values", "i1", _BLOCK_LENGTH)])
_HEADS_PER_READ = 4
_GGUF_NAMES = {
    "embed_tokens": "token_embd",
    "norm": "output_norm",
    "lm_head": "output",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}
_TENSOR_NAME = re.compile(r"(?:model\.)?(?:layers\.(\d+)\.)?(.+)\.weight")


@dataclass(frozen=True, slots=True)
class Weight:
    file: Path
    start: int
    source_type: str
    tensor: gguf.Tensor
    """As it is written."""


def list_weights(path: Path, head_size: int) -> list[Weight]:
    """List a file's tensors. Raises ValueError or KeyError for one that cannot be converted."""
    size = path.stat().st_size
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > size:
            raise ValueError(f"{path.name} is no safetensors file")
        table = load_json(file.read(length))
    table.pop("__metadata__", None)
    weights = []
    for name, entry in table.items():
        match = _TENSOR_NAME.fullmatch(name)
        if not match:
            raise KeyError(name)
        start, end = (8 + length + offset for offset in entry["data_offsets"])
        if end > size:
            raise ValueError(f"{path.name} is cut short")
        layer, role = match.groups()
        gguf_name = f"{_GGUF_NAMES[role]}.weight"
        if layer:
            gguf_name = f"blk.{layer}.{gguf_name}"
        shape = entry["shape"]
        if end - start != math.prod(shape) * np.dtype(_SOURCE_TYPES[entry["dtype"]]).itemsize:
            raise ValueError(f"the size of {name} does not match its shape")
        if _is_rotary(gguf_name) and shape[0] % head_size:
            raise ValueError(f"{name} holds a part of a head")
        weights.append(Weight(path, start, entry["dtype"], _stored_tensor(gguf_name, shape)))
    return weights


def encode(weight: Weight, head_size: int) -> Iterator[bytes]:
    """Yield a tensor's bytes for the GGUF file, in pieces."""
    for rows in _read_rows(weight, head_size):
        yield _quantise(rows) if weight.tensor.kind == gguf.Q8_0 else rows.tobytes()


def _stored_tensor(name: str, shape: list[int]) -> gguf.Tensor:
    """Choose how a tensor is stored. Vectors stay 32-bit floats, as do rows that are not made of whole blocks."""
    count = math.prod(shape)
    if len(shape) == 1 or shape[-1] % _BLOCK_LENGTH:
        return gguf.Tensor(name, shape, gguf.F32, 4 * count)
    return gguf.Tensor(name, shape, gguf.Q8_0, count // _BLOCK_LENGTH * _BLOCK.itemsize)


def _is_rotary(name: str) -> bool:
    return name.endswith(("attn_q.weight", "attn_k.weight"))


def _read_rows(weight: Weight, head_size: int) -> Iterator[NDArray[np.float32]]:
    """Yield a tensor's rows in llama.cpp's order, a few at a time, since a whole tensor can take gigabytes."""
    row_length = weight.tensor.shape[-1]
    total = math.prod(weight.tensor.shape)
    step = _HEADS_PER_READ * head_size * row_length
    with weight.file.open("rb") as file:
        file.seek(weight.start)
        for done in range(0, total, step):
            stored = np.fromfile(file, _SOURCE_TYPES[weight.source_type], min(step, total - done))
            if weight.source_type == "BF16":  # It is the upper half of a 32-bit float.
                stored = (stored.astype("<u4") << 16).view("<f4")
            rows = stored.astype(np.float32, copy=False)
            if _is_rotary(weight.tensor.name):
                # The source pairs rows that are half a head apart, and llama.cpp pairs neighbours.
                rows = rows.reshape(-1, 2, head_size // 2, row_length).swapaxes(1, 2)
            yield rows


def _quantise(rows: NDArray[np.float32]) -> bytes:
    """Encode rows as q8_0: each block is a scale, and multiples of it from -127 to 127."""
    values = rows.reshape(-1, _BLOCK_LENGTH)
    scales = np.abs(values).max(axis=1, keepdims=True) / 127
    inverses = np.divide(1, scales, out=np.zeros_like(scales), where=scales > np.finfo(np.float32).tiny)
    blocks = np.empty(len(values), _BLOCK)
    blocks["scale"] = scales[:, 0]
    blocks["values"] = np.rint(values * inverses)
    return blocks.tobytes()
