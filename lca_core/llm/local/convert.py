"""Convert the safetensors of SmolLM2, SmolLM3 and models built like them to a q8_0 GGUF.

conda-forge's llama.cpp comes without a converter, and Ollama's importer does not know SmolLM3.
"""

import math
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lca_core.config.nesting import load_json
from lca_core.llm.local import gguf
from lca_core.protocol.errors import UsageError, describe_error
from lca_core.protocol.messages import Json

CONFIG_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
"""The files that are needed beside the weights."""
QUANT = "q8_0"
QUANT_SIZE_RATIO = 8.5 / 16
"""Its size compared with 16-bit weights."""
_USE_GGUF_HINT = "LCA converts only models built like SmolLM2 or SmolLM3. Name a GGUF file, or a repository of them."
_SOURCE_TYPES = {"F32": np.dtype("<f4"), "F16": np.dtype("<f2"), "BF16": np.dtype("<u2")}
_BLOCK_LENGTH = 32
_BLOCK = np.dtype([("scale", "<f2"), ("values", "i1", _BLOCK_LENGTH)])
_Q8_0_FILE_TYPE = 7
_HEADS_PER_READ = 4
_SMOLLM3_NO_ROPE_INTERVAL = 4
_LLAMA3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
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
_NORMAL_TOKEN = 1
_CONTROL_TOKEN = 3
_ADDED_TOKEN = 4
_UNUSED_TOKEN = 5


@dataclass(frozen=True, slots=True)
class _Weight:
    file: Path
    start: int
    source_type: str
    tensor: gguf.Tensor
    """As it is written."""


def load_metadata(folder: Path) -> Json:
    """Build the GGUF metadata from the CONFIG_FILES alone. Raises UsageError if the model cannot be converted."""
    with _conversion_errors(folder):
        config, tokenizer, options = (load_json((folder / name).read_bytes()) for name in CONFIG_FILES)
        return _architecture(config) | _vocabulary(config, tokenizer, options)


def to_gguf(folder: Path, target: Path, on_progress: Callable[[int, int], None]) -> None:
    """Write the model. `on_progress` gets the bytes done and their total."""
    metadata = load_metadata(folder)
    head_size = metadata[f"{metadata['general.architecture']}.rope.dimension_count"]
    with _conversion_errors(folder):
        weights = []
        for file in sorted(folder.glob("*.safetensors")):
            weights += _list_weights(file, head_size)
        header = gguf.encode_header(metadata, [weight.tensor for weight in weights])
    done = 0
    total = sum(weight.tensor.size for weight in weights)
    with target.open("wb") as out:
        out.write(header)
        for weight in weights:
            for rows in _read_rows(weight, head_size):
                done += out.write(_quantise(rows) if weight.tensor.kind == gguf.Q8_0 else rows.tobytes())
                on_progress(done, total)
            out.write(gguf.padding(weight.tensor.size))


@contextmanager
def _conversion_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Cannot read {error.filename}: {describe_error(error)}.", "Get the whole model again."
        ) from error
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, struct.error) as error:
        reason = f"{error} is unknown or missing" if isinstance(error, KeyError) else describe_error(error)
        raise UsageError(f"Cannot convert {folder}: {reason}.", _USE_GGUF_HINT) from error


def _architecture(config: Json) -> Json:
    name = config["model_type"]
    if name not in ("llama", "smollm3") or config.get("rope_scaling"):
        raise ValueError(f"it is of another design ({name})")
    # llama.cpp has no key for this interval.
    if name == "smollm3" and config["no_rope_layer_interval"] != _SMOLLM3_NO_ROPE_INTERVAL:
        raise ValueError("it leaves out the rotary embedding in other layers than SmolLM3 does")
    heads = config["num_attention_heads"]
    return {
        "general.architecture": name,
        "general.file_type": _Q8_0_FILE_TYPE,
        f"{name}.block_count": config["num_hidden_layers"],
        f"{name}.context_length": config["max_position_embeddings"],
        f"{name}.embedding_length": config["hidden_size"],
        f"{name}.feed_forward_length": config["intermediate_size"],
        f"{name}.attention.head_count": heads,
        f"{name}.attention.head_count_kv": config.get("num_key_value_heads") or heads,
        f"{name}.attention.layer_norm_rms_epsilon": float(config["rms_norm_eps"]),
        f"{name}.rope.dimension_count": config["hidden_size"] // heads,
        f"{name}.rope.freq_base": float(config.get("rope_parameters", config)["rope_theta"]),
    }


def _pre_tokenizer(tokenizer: Json) -> str:
    """Return llama.cpp's name for the way in which text is split. With the wrong one, a model talks nonsense."""
    match tokenizer["pre_tokenizer"]:
        case {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]}:
            return "smollm"
        case {"pretokenizers": [{"pattern": {"Regex": pattern}}, {"type": "ByteLevel"}]} if pattern == _LLAMA3_SPLIT:
            return "llama-bpe"
    raise ValueError("its tokenizer is of another kind")


def _vocabulary(config: Json, tokenizer: Json, options: Json) -> Json:
    pre_tokenizer = _pre_tokenizer(tokenizer)
    # Llama 3 splits text in the same way, but needs a token at the start and has several that end a reply.
    if pre_tokenizer == "llama-bpe" and config["model_type"] != "smollm3":
        raise ValueError("its tokenizer is of another kind")
    entries = {number: (text, _NORMAL_TOKEN) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        entries[added["id"]] = (added["content"], _CONTROL_TOKEN if added["special"] else _ADDED_TOKEN)
    tokens = [entries.get(number, (f"[PAD{number}]", _UNUSED_TOKEN)) for number in range(config["vocab_size"])]
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
    metadata = {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": pre_tokenizer,
        "tokenizer.ggml.tokens": [text for text, _ in tokens],
        "tokenizer.ggml.token_type": [kind for _, kind in tokens],
        "tokenizer.ggml.merges": merges,
        "tokenizer.ggml.bos_token_id": int(config["bos_token_id"]),
        "tokenizer.ggml.eos_token_id": int(config["eos_token_id"]),
        "tokenizer.ggml.add_bos_token": False,
    }
    template = options.get("chat_template")
    if isinstance(template, str):
        metadata["tokenizer.chat_template"] = template
    return metadata


def _list_weights(path: Path, head_size: int) -> list[_Weight]:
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
        if end - start != math.prod(shape) * _SOURCE_TYPES[entry["dtype"]].itemsize:
            raise ValueError(f"the size of {name} does not match its shape")
        if _is_rotary(gguf_name) and shape[0] % head_size:
            raise ValueError(f"{name} holds a part of a head")
        weights.append(_Weight(path, start, entry["dtype"], _stored_tensor(gguf_name, shape)))
    return weights


def _stored_tensor(name: str, shape: list[int]) -> gguf.Tensor:
    """Choose how a tensor is stored. Vectors stay 32-bit floats, as do rows that are not made of whole blocks."""
    count = math.prod(shape)
    if len(shape) == 1 or shape[-1] % _BLOCK_LENGTH:
        return gguf.Tensor(name, shape, gguf.F32, 4 * count)
    return gguf.Tensor(name, shape, gguf.Q8_0, count // _BLOCK_LENGTH * _BLOCK.itemsize)


def _is_rotary(name: str) -> bool:
    return name.endswith(("attn_q.weight", "attn_k.weight"))


def _read_rows(weight: _Weight, head_size: int) -> Iterator[NDArray[np.float32]]:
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
