"""A hub on loopback, and very small models."""

import hashlib
import json
import math
import os
import struct
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

from lca_core.llm.local import gguf, server, state

SAMPLES = Path(__file__).parents[2] / "samples"


def gguf_bytes(context=262_144, filler=200_000):
    return gguf.encode_header({"general.architecture": "qwen", "qwen.context_length": context}, []) + b"weights." * (
        filler // 8
    )


def bf16(*numbers):
    return b"".join(struct.pack("<f", number)[2:] for number in numbers)


def safetensors_model(**changes):
    """One head of four rows, so that their order can be seen."""
    config = {"model_type": "llama", "num_attention_heads": 1, "num_hidden_layers": 1, "hidden_size": 4}
    config |= {"max_position_embeddings": 8192, "intermediate_size": 4, "rms_norm_eps": 1e-5, "rope_theta": 1000}
    config |= {"vocab_size": 3, "bos_token_id": 0, "eos_token_id": 0} | changes
    tokenizer = {
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
        "added_tokens": [{"id": 0, "content": "<|im_end|>", "special": True}],
        "model": {"vocab": {"a": 1}, "merges": [["a", "a"]]},
    }
    table = {
        "model.norm.weight": {"dtype": "BF16", "shape": [4], "data_offsets": [0, 8]},
        "model.layers.0.self_attn.q_proj.weight": {"dtype": "BF16", "shape": [4, 1], "data_offsets": [8, 16]},
    }
    head = json.dumps(table).encode()
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": b'{"chat_template": "plain"}',
        "model.safetensors": len(head).to_bytes(8, "little") + head + bf16(1, 2, 3, 4, 5, 6, 7, 8),
    }


def smollm3_model(**changes):
    files = safetensors_model(**{"model_type": "smollm3", "no_rope_layer_interval": 4} | changes)
    pattern = (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
        r"|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    steps = [{"type": "Split", "pattern": {"Regex": pattern}}, {"type": "ByteLevel"}]
    tokenizer = json.loads(files["tokenizer.json"]) | {"pre_tokenizer": {"pretokenizers": steps}}
    return files | {"tokenizer.json": json.dumps(tokenizer).encode()}


def runnable_model():
    """One whole layer. All its weights are equal, so at temperature 0 it writes one token again and again."""
    # A byte-level vocabulary writes the bytes that do not print as the characters from U+0100 on.
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens = [chr(code) for code in (*printable, *range(256, 512 - len(printable)))] + ["ab"]
    special = [{"id": len(tokens), "content": "<|im_end|>", "special": True}]
    size = len(tokens) + 1
    files = safetensors_model(hidden_size=32, intermediate_size=32, vocab_size=size, eos_token_id=len(tokens))
    vocabulary = {"vocab": {token: number for number, token in enumerate(tokens)}, "merges": [["a", "b"]]}
    tokenizer = json.loads(files["tokenizer.json"]) | {"added_tokens": special, "model": vocabulary}
    shapes = {"embed_tokens": [size, 32], "norm": [32]}
    shapes |= {f"layers.0.{name}_layernorm": [32] for name in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{name}_proj": [32, 32] for name in "qkvo"}
    shapes |= {f"layers.0.mlp.{name}_proj": [32, 32] for name in ("gate", "up", "down")}
    table = {}
    data = b""
    for name, shape in shapes.items():
        start = len(data)
        data += bf16(0.125) * math.prod(shape)
        table[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, len(data)]}
    head = json.dumps(table).encode()
    weights = len(head).to_bytes(8, "little") + head + data
    return files | {"tokenizer.json": json.dumps(tokenizer).encode(), "model.safetensors": weights}


def write_version_1(file, program):
    """Set up the sample of version 1, with these paths. Return its text."""
    record = json.loads((SAMPLES / "local-v1/model.json").read_text()) | {"file": str(file), "program": str(program)}
    state.folder().mkdir(exist_ok=True)
    (state.folder() / "model.json").write_text(json.dumps(record))
    return json.dumps(record)


@contextmanager
def local_client():
    """Start the local server if need be, and yield a client that has its key."""
    lease = server.Lease(os.environ)
    try:
        address = lease.acquire(len, threading.Event())
        headers = {"Authorization": f"Bearer {address.key}"}
        url = address.url.removesuffix("/v1")
        with httpx.Client(base_url=url, headers=headers, trust_env=False, verify=False, timeout=60) as client:
            yield client
    finally:
        lease.release()


class Hub(ThreadingHTTPServer):
    """As on the real one, a file is behind a redirect to another origin."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        self.fetched = []  # the name, range and credential of each download
        self.tokens = set()
        self.breaks_at = None
        self.damages = self.ignores_ranges = False
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        parts = self.path.partition("?")[0].split("/")[1:]
        if "resolve" in parts:
            hub.tokens.add(self.headers["Authorization"])
            return self.reply(
                302, b"", Location=f"http://localhost:{hub.server_port}/cdn{self.path}".replace("resolve", "r")
            )
        repository = "/".join(parts[2:4] if parts[0] == "api" else parts[1:3])
        files = hub.repositories.get(repository)
        if files is None:
            return self.reply(401, b"")
        if parts[0] == "api":
            entries = [
                {"type": "file", "path": path, "size": len(data), "lfs": {"oid": hashlib.sha256(data).hexdigest()}}
                for path, data in files.items()
            ]
            return self.reply(200, json.dumps(entries).encode())
        name = "/".join(parts[5:])
        wanted = self.headers["Range"]
        hub.fetched.append((name, wanted, self.headers["Authorization"]))
        data = files[name][::-1] if hub.damages else files[name]
        start = int(wanted[6:-1]) if wanted and not hub.ignores_ranges else 0
        return self.reply(206 if start else 200, data[start : hub.breaks_at], len(data) - start)

    def reply(self, status, body, length=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length or len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body)

    def log_message(self, *_):
        pass
