"""Safetensors to GGUF, for models built like SmolLM2. Bytes are only moved, so no numeric library is needed."""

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

DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")
"""The files that are needed beside the weights."""
QUANT, QUANT_SHARE = "q8_0", 8.5 / 16
"""What llama-quantize then makes of the result, and its size beside 16-bit weights."""
_USE_GGUF = "LCA converts only models built like SmolLM2. Name a GGUF file, or a repository of them."
_KINDS = {"F32": gguf.F32, "F16": gguf.F16, "BF16": gguf.BF16}
_NAMES = {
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
_NAME = re.compile(r"(?:model\.)?(?:layers\.(\d+)\.)?(.+)\.weight")
_NORMAL_TOKEN, _CONTROL_TOKEN, _ADDED_TOKEN, _UNUSED_TOKEN = 1, 3, 4, 5


@dataclass(frozen=True, slots=True)
class _Weight:
    file: Path
    start: int
    tensor: gguf.Tensor

    @property
    def stored(self) -> gguf.Tensor:
        """llama.cpp wants vectors as 32-bit floats."""
        name, shape = self.tensor.name, self.tensor.shape
        return gguf.Tensor(name, shape, gguf.F32, 4 * shape[0]) if len(shape) == 1 else self.tensor


def metadata(folder: Path) -> Json:
    """From the DESCRIPTIONS alone. Raises UsageError if they show a model that cannot be converted."""
    with _refusing(folder):
        config, tokenizer, options = (load_json((folder / name).read_bytes()) for name in DESCRIPTIONS)
        return _architecture(config) | _vocabulary(config, tokenizer, options)


def to_gguf(folder: Path, target: Path, on_progress: Callable[[int, int], None]) -> None:
    """Write the model at its own precision. `on_progress` gets the bytes done and their total."""
    described = metadata(folder)
    with _refusing(folder):
        weights = [weight for file in sorted(folder.glob("*.safetensors")) for weight in _weights(file)]
        head = gguf.head(described, [weight.stored for weight in weights])
    done, total = 0, sum(weight.tensor.size for weight in weights)
    with target.open("wb") as out:
        out.write(head)
        for weight in weights:
            out.write(_data(weight, described["llama.rope.dimension_count"]))
            out.write(gguf.padding(weight.stored.size))
            on_progress(done := done + weight.tensor.size, total)


@contextmanager
def _refusing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Cannot read {error.filename}: {describe_error(error)}.", "Get the whole model again."
        ) from error
    except (ValueError, LookupError, TypeError, AttributeError, struct.error) as error:
        why = f"{error} is unknown or missing" if isinstance(error, KeyError) else describe_error(error)
        raise UsageError(f"Cannot convert {folder}: {why}.", _USE_GGUF) from error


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
    template = options.get("chat_template")
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "smollm",
        "tokenizer.ggml.tokens": [text for text, _ in tokens],
        "tokenizer.ggml.token_type": [kind for _, kind in tokens],
        "tokenizer.ggml.merges": [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]],
        "tokenizer.ggml.bos_token_id": int(config["bos_token_id"]),
        "tokenizer.ggml.eos_token_id": int(config["eos_token_id"]),
        "tokenizer.ggml.add_bos_token": False,
    } | ({"tokenizer.chat_template": template} if isinstance(template, str) else {})


def _weights(path: Path) -> list[_Weight]:
    size = path.stat().st_size
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        if length > size:
            raise ValueError(f"{path.name} is no safetensors file")
        table = load_json(file.read(length))
    table.pop("__metadata__", None)
    weights = []
    for name, entry in table.items():
        if not (parts := _NAME.fullmatch(name)):
            raise KeyError(name)
        start, end = (8 + length + offset for offset in entry["data_offsets"])
        if end > size:
            raise ValueError(f"{path.name} is cut short")
        new_name = (f"blk.{parts[1]}." if parts[1] else "") + _NAMES[parts[2]] + ".weight"
        weights.append(_Weight(path, start, gguf.Tensor(new_name, entry["shape"], _KINDS[entry["dtype"]], end - start)))
    return weights


def _data(weight: _Weight, head_size: int) -> bytes:
    tensor = weight.tensor
    with weight.file.open("rb") as file:
        file.seek(weight.start)
        data = file.read(tensor.size)
    if len(tensor.shape) == 1:
        return _widened(data, tensor.kind)
    if tensor.name.endswith(("attn_q.weight", "attn_k.weight")):
        return _interleaved(data, tensor.shape[0], head_size)
    return data


def _widened(data: bytes, kind: int) -> bytes:
    if kind == gguf.F16:
        return struct.pack(f"<{len(data) // 2}f", *struct.unpack(f"<{len(data) // 2}e", data))
    if kind == gguf.BF16:
        return b"".join(b"\0\0" + data[at : at + 2] for at in range(0, len(data), 2))
    return data


def _interleaved(data: bytes, rows: int, head_size: int) -> bytes:
    """Rotary embedding pairs each row of a head with the one half a head on; llama.cpp pairs neighbours."""
    width, half = len(data) // rows, head_size // 2
    order = (head + row + side for head in range(0, rows, head_size) for row in range(half) for side in (0, half))
    return b"".join(data[row * width : (row + 1) * width] for row in order)
