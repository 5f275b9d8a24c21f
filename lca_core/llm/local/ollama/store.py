"""Read and write Ollama's folder of models: a manifest for each model, which names its parts among the blobs.

LCA's store is written directly, with links to the weights. Ollama's own import would copy them.
"""

import hashlib
import json
import re
import shutil
from pathlib import Path

from lca_core.config.nesting import load_json
from lca_core.llm.local.chat_formats import TEMPLATES, ChatFormat
from lca_core.protocol.messages import Json

MODEL_NAME = "lca"
SCHEMA_MODEL_NAME = "lca-schema"
"""The same model without a built-in parser. With one, Ollama applies a schema only after the model has thought."""
DEFAULT_REGISTRY = "registry.ollama.ai"
_CONFIG_TYPE = "application/vnd.docker.container.image.v1+json"
_LAYER_TYPE = "application/vnd.ollama.image."
_SAMPLING = {"repeat_penalty": 1, "top_p": 0.95, "min_p": 0.05}
"""llama-server's defaults. Ollama's penalise repetition, which an edit is full of."""


def read_parts(manifest: Path) -> dict[str, Path]:
    """Return a model's blobs by kind, such as `config`, `model`, `template` and `params`."""
    return {kind: manifest.parents[4] / "blobs" / name for kind, name in _blob_names(manifest)}


def link_model(store: Path, manifest: Path) -> None:
    """Make `store` hold a model of another store, which Ollama then has no reason to write to."""
    _empty(store)
    for name in {name for _, name in _blob_names(manifest)}:
        (store / "blobs" / name).symlink_to(manifest.parents[4] / "blobs" / name)
    _write_manifest(store, MODEL_NAME, manifest.read_bytes())


def link_gguf(store: Path, file: Path, architecture: str, chat_format: ChatFormat) -> None:
    """Make `store` hold a GGUF file, as MODEL_NAME and SCHEMA_MODEL_NAME."""
    _empty(store)
    # Ollama checks a digest only when it transfers a blob, so the weights need not be read for one.
    digest = hashlib.sha256(bytes(file)).hexdigest()
    (store / "blobs" / f"sha256-{digest}").symlink_to(file)
    layers = [
        {"mediaType": f"{_LAYER_TYPE}model", "digest": f"sha256:{digest}", "size": file.stat().st_size},
        _write_blob(store, f"{_LAYER_TYPE}params", json.dumps(_SAMPLING | chat_format.sampling)),
    ]
    if chat_format.go_template:
        template = (TEMPLATES / chat_format.go_template).read_text(encoding="utf-8")
        layers.append(_write_blob(store, f"{_LAYER_TYPE}template", template))
    config = {
        "model_format": "gguf",
        "model_family": architecture,
        "model_families": [architecture],
        "renderer": chat_format.ollama_renderer,
    }
    for name, parser in ((MODEL_NAME, chat_format.ollama_renderer), (SCHEMA_MODEL_NAME, "")):
        manifest = {
            "schemaVersion": 2,
            "mediaType": "application/vnd.docker.distribution.manifest.v2+json",
            "config": _write_blob(store, _CONFIG_TYPE, json.dumps(config | {"parser": parser})),
            "layers": layers,
        }
        _write_manifest(store, name, json.dumps(manifest).encode())


def _blob_names(manifest: Path) -> list[tuple[str, str]]:
    """List the kind and the file name of each part. Raises ValueError if the manifest is damaged."""
    match load_json(manifest.read_bytes()):
        case {"config": dict(config), "layers": list(layers)}:
            return [_blob_name(part) for part in (config | {"mediaType": "config"}, *layers)]
    raise ValueError(f"{manifest} is no manifest")


def _blob_name(part: object) -> tuple[str, str]:
    match part:
        case {"mediaType": str(kind), "digest": str(digest)} if re.fullmatch("sha256:[0-9a-f]{64}", digest):
            return kind.removeprefix(_LAYER_TYPE), digest.replace(":", "-")
    raise ValueError("a manifest names no blob")


def _empty(store: Path) -> None:
    shutil.rmtree(store, ignore_errors=True)
    (store / "blobs").mkdir(parents=True)


def _write_manifest(store: Path, name: str, data: bytes) -> None:
    folder = store / "manifests" / DEFAULT_REGISTRY / "library" / name
    folder.mkdir(parents=True)
    (folder / "latest").write_bytes(data)


def _write_blob(store: Path, media_type: str, text: str) -> Json:
    data = text.encode()
    digest = hashlib.sha256(data).hexdigest()
    (store / "blobs" / f"sha256-{digest}").write_bytes(data)
    return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(data)}
