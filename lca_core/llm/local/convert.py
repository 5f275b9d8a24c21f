"""Convert the safetensors of SmolLM2, SmolLM3 and models built like them to a q8_0 GGUF.

conda-forge's llama.cpp comes without a converter, and Ollama's importer does not know SmolLM3.
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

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
_Q8_0_FILE_TYPE = 7
_SMOLLM3_NO_ROPE_INTERVAL = 4
_LLAMA3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_NORMAL_TOKEN = 1
_CONTROL_TOKEN = 3
_ADDED_TOKEN = 4
_UNUSED_TOKEN = 5


def load_metadata(folder: Path) -> Json:
    """Build the GGUF metadata from the CONFIG_FILES alone. Raises UsageError if the model cannot be converted."""
    with _conversion_errors(folder):
        config, tokenizer, options = (load_json((folder / name).read_bytes()) for name in CONFIG_FILES)
        return _architecture(config) | _vocabulary(config, tokenizer, options)


def to_gguf(folder: Path, target: Path, on_progress: Callable[[int, int], None]) -> None:
    """Write the model. `on_progress` gets the bytes done and their total."""
    from lca_core.llm.local import tensors  # It loads numpy.

    metadata = load_metadata(folder)
    head_size = metadata[f"{metadata['general.architecture']}.rope.dimension_count"]
    with _conversion_errors(folder):
        weights = []
        for file in sorted(folder.glob("*.safetensors")):
            weights += tensors.list_weights(file, head_size)
        header = gguf.encode_header(metadata, [weight.tensor for weight in weights])
    done = 0
    total = sum(weight.tensor.size for weight in weights)
    with target.open("wb") as out:
        out.write(header)
        for weight in weights:
            for data in tensors.encode(weight, head_size):
                done += out.write(data)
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
