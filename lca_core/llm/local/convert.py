"""Convert safetensors to GGUF, for models built like SmolLM2. It only moves bytes, so it needs no numeric library."""

import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lca_core.config.nesting import load_json
from lca_core.llm.local import gguf
from lca_core.protocol.errors import UsageError, describe_error
from lca_core.protocol.messages import Json

CONFIG_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
"""The files that are needed beside the weights."""
QUANT = "q8_0"
"""What llama-quantize then makes of the result."""
QUANT_SIZE_RATIO = 8.5 / 16
"""Its size compared with 16-bit weights."""
_USE_GGUF_HINT = "LCA converts only models built like SmolLM2. Name a GGUF file, or a repository of them."
_TENSOR_TYPES = {"F32": gguf.F32, "F16": gguf.F16, "BF16": gguf.BF16}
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
    tensor: gguf.Tensor

    @property
    def stored(self) -> gguf.Tensor:
        """The tensor as it is written. llama.cpp needs vectors as 32-bit floats."""
        tensor = self.tensor
        if len(tensor.shape) == 1:
            return gguf.Tensor(tensor.name, tensor.shape, gguf.F32, 4 * tensor.shape[0])
        return tensor


def load_metadata(folder: Path) -> Json:
    """Build the GGUF metadata from the CONFIG_FILES alone. Raises UsageError if the model cannot be converted."""
    with _conversion_errors(folder):
        config, tokenizer, options = (load_json((folder / name).read_bytes()) for name in CONFIG_FILES)
        return _architecture(config) | _vocabulary(config, tokenizer, options)


def to_gguf(folder: Path, target: Path, on_progress: Callable[[int, int], None]) -> None:
    """Write the model at its own precision. `on_progress` gets the bytes done and their total."""
    metadata = load_metadata(folder)
    with _conversion_errors(folder):
        weights = []
        for file in sorted(folder.glob("*.safetensors")):
            weights += _list_weights(file)
        header = gguf.encode_header(metadata, [weight.stored for weight in weights])
    done = 0
    total = sum(weight.tensor.size for weight in weights)
    with target.open("wb") as out:
        out.write(header)
        for weight in weights:
            out.write(_read_tensor(weight, metadata["llama.rope.dimension_count"]))
            out.write(gguf.padding(weight.stored.size))
            done += weight.tensor.size
            on_progress(done, total)


@contextmanager
def _conversion_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Cannot read {error.filename}: {describe_error(error)}.", "Get the whole model again."
        ) from error
    except (ValueError, LookupError, TypeError, AttributeError, struct.error) as error:
        reason = f"{error} is unknown or missing" if isinstance(error, KeyError) else describe_error(error)
        raise UsageError(f"Cannot convert {folder}: {reason}.", _USE_GGUF_HINT) from error


def _architecture(config: Json) -> Json:
    if config["model_type"] != "llama" or config.get("rope_scaling"):
        raise ValueError(f"it is of another design ({config['model_type']})")
    heads = config["num_attention_heads"]
    return {
        "general.architecture": "llama",
        "llama.block_count": config["num_hidden_layers"],
        "llama.context_length": config["max_position_embeddings"],
        "llama.embedding_length": config["hidden_size"],
        "llama.feed_forward_length": config["intermediate_size"],
        "llama.attention.head_count": heads,
        "llama.attention.head_count_kv": config.get("num_key_value_heads") or heads,
        "llama.attention.layer_norm_rms_epsilon": float(config["rms_norm_eps"]),
        "llama.rope.dimension_count": config["hidden_size"] // heads,
        "llama.rope.freq_base": float(config.get("rope_parameters", config)["rope_theta"]),
    }


def _vocabulary(config: Json, tokenizer: Json, options: Json) -> Json:
    steps = (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", ())
    # llama.cpp knows each way of splitting text by a name, and with the wrong one a model talks nonsense.
    if [step["type"] for step in steps] != ["Digits", "ByteLevel"]:
        raise ValueError("its tokenizer is of another kind")
    entries = {number: (text, _NORMAL_TOKEN) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        entries[added["id"]] = (added["content"], _CONTROL_TOKEN if added["special"] else _ADDED_TOKEN)
    tokens = [entries.get(number, (f"[PAD{number}]", _UNUSED_TOKEN)) for number in range(config["vocab_size"])]
    merges = [merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"]]
    metadata = {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "smollm",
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


def _list_weights(path: Path) -> list[_Weight]:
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
        tensor = gguf.Tensor(gguf_name, entry["shape"], _TENSOR_TYPES[entry["dtype"]], end - start)
        weights.append(_Weight(path, start, tensor))
    return weights


def _read_tensor(weight: _Weight, head_size: int) -> bytes:
    tensor = weight.tensor
    with weight.file.open("rb") as file:
        file.seek(weight.start)
        data = file.read(tensor.size)
    if len(tensor.shape) == 1:
        return _to_float32(data, tensor.kind)
    if tensor.name.endswith(("attn_q.weight", "attn_k.weight")):
        return _interleave_rows(data, tensor.shape[0], head_size)
    return data


def _to_float32(data: bytes, kind: int) -> bytes:
    if kind == gguf.F16:
        return struct.pack(f"<{len(data) // 2}f", *struct.unpack(f"<{len(data) // 2}e", data))
    if kind == gguf.BF16:
        return b"".join(b"\0\0" + data[at : at + 2] for at in range(0, len(data), 2))
    return data


def _interleave_rows(data: bytes, rows: int, head_size: int) -> bytes:
    """Reorder each head's rows for rotary embedding: the source pairs rows half a head apart, llama.cpp neighbours."""
    row_bytes = len(data) // rows
    half = head_size // 2
    order = []
    for head_start in range(0, rows, head_size):
        for row in range(head_start, head_start + half):
            order += [row, row + half]
    return b"".join(data[row * row_bytes : (row + 1) * row_bytes] for row in order)
