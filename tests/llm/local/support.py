"""A hub on loopback, and very small models."""

import hashlib
import json
import struct
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from lca_core.llm.local import gguf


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
