"""Find the files of the model that the user named."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lca_core.llm.local import catalogue, convert, gguf, hub, state
from lca_core.protocol.errors import UsageError

_REPOSITORY = re.compile(r"(?:(?:https://)?(?:huggingface|hf)\.co/)?(\w[\w.-]*/\w[\w.-]*)(?::([\w.-]+))?", re.ASCII)
_GGUF_SUFFIX = re.compile(r"(-\d{5}-of-\d{5})?\.gguf$", re.IGNORECASE)
_NOT_A_MODEL = re.compile("mmproj|imatrix", re.IGNORECASE)
_PREFERRED_QUANTS = ("Q4_K_M", "MXFP4", "Q4_K_XL", "Q4_0", "Q5_K_M", "Q8_0")


@dataclass(frozen=True, slots=True)
class ModelSource:
    name: str
    origin: str
    """The argument for `find` that gives this source."""
    file: Path
    """The GGUF to serve, or its first part. It may not exist yet."""
    size: int
    """Of all its parts."""
    downloads: Sequence[hub.HubFile] = ()
    """They go beside `file`."""
    safetensors: Path | None = None
    """The folder from which `file` has yet to be made."""

    @property
    def bytes_to_download(self) -> int:
        return sum(file.bytes_left(self.file.parent) for file in self.downloads)


def from_installed(model: state.InstalledModel) -> ModelSource:
    return replace(_from_file(Path(model.file)), name=model.name, origin=model.source)


def find(wanted: str, root: Path) -> ModelSource:
    """Look `wanted` up as a name in the catalogue, a path from `root`, or a hub repository, in that order."""
    entry = catalogue.find(wanted)
    if entry:
        repository, _, quant = entry.source.partition(":")
        return replace(_from_hub(repository, quant), name=entry.name, origin=entry.name)
    path = Path(os.path.abspath(root / os.path.expanduser(wanted)))
    if os.path.isdir(path):
        return _from_folder(path)
    if os.path.isfile(path):
        return _from_file(path)
    match = _REPOSITORY.fullmatch(wanted)
    if match and not _GGUF_SUFFIX.search(wanted):
        return _from_hub(match[1], match[2] or "")
    names = ", ".join(entry.name for entry in catalogue.MODELS)
    raise UsageError(
        f'"{wanted}" is no model, file or folder.', f"Name one of {names}, OWNER/REPOSITORY[:QUANT], or ollama:NAME."
    )


def _from_file(path: Path) -> ModelSource:
    gguf.read_metadata(path)  # Raises if it is no GGUF file.
    parts = sorted(other for other in path.parent.iterdir() if other == path or _are_parts_of_one_model(other, path))
    return ModelSource(_stem(path.name), str(path), parts[0], sum(part.stat().st_size for part in parts))


def _from_folder(folder: Path) -> ModelSource:
    parts = _choose_gguf(sorted(os.listdir(folder)), "", str(folder), "Name one of the files.")
    if parts:
        return _from_file(folder / parts[0])
    weights = sorted(folder.glob("*.safetensors"))
    if not weights:
        raise UsageError(f"{folder} holds no GGUF or safetensors file.", "Name the folder that has the weights.")
    convert.load_metadata(folder)  # Raises if it cannot be converted.
    stamps = repr([(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in weights])
    target_folder = state.folder() / "models" / f"{folder.name}-{hashlib.sha256(stamps.encode()).hexdigest()[:8]}"
    size = sum(path.stat().st_size for path in weights)
    return _from_safetensors(folder.name, str(folder), target_folder, size, folder, [])


def _from_hub(repository: str, quant: str) -> ModelSource:
    files = {file.path: file for file in hub.list_files(repository)}
    target_folder = state.folder() / "models" / repository.replace("/", "--")
    origin = f"{repository}:{quant}" if quant else repository
    paths = _choose_gguf(sorted(files), quant, repository, f"Name one, as in {repository}:QUANT.")
    if paths:
        parts = [files[path] for path in paths]
        size = sum(part.size for part in parts)
        return ModelSource(_stem(parts[0].name), origin, target_folder / parts[0].name, size, parts)
    weights = [file for path, file in files.items() if re.fullmatch(r"model[\w-]*\.safetensors", path)]
    if not weights or not files.keys() >= set(convert.CONFIG_FILES):
        raise UsageError(f"{repository} has no model that LCA can run.", "Name a repository of GGUF files.")
    if quant.lower() not in ("", convert.QUANT):
        raise UsageError(f"{repository} has only safetensors, which become {convert.QUANT}.", f"Leave out :{quant}.")
    downloads = [*(files[name] for name in convert.CONFIG_FILES), *weights]
    name = repository.partition("/")[2]
    size = sum(file.size for file in weights)
    return _from_safetensors(name, origin, target_folder, size, target_folder, downloads)


def _from_safetensors(
    name: str, origin: str, target_folder: Path, size: int, folder: Path, downloads: list[hub.HubFile]
) -> ModelSource:
    file = target_folder / f"{convert.QUANT}.gguf"
    if file.is_file():  # It has been converted already.
        return ModelSource(name, origin, file, file.stat().st_size)
    return ModelSource(name, origin, file, int(size * convert.QUANT_SIZE_RATIO), downloads, folder)


def _choose_gguf(paths: list[str], quant: str, place: str, hint: str) -> list[str]:
    """Return the parts of one GGUF model among `paths`, or none if there is no GGUF. `place` is for errors."""
    models: dict[str, list[str]] = {}
    for path in paths:
        if _GGUF_SUFFIX.search(path) and not _NOT_A_MODEL.search(path):
            models.setdefault(_stem(path), []).append(path)
    if not models:
        return []
    quants = (quant,) if quant else _PREFERRED_QUANTS
    for wanted in quants:
        stems = [stem for stem in models if re.search(rf"(^|[-./]){re.escape(wanted)}$", stem, re.IGNORECASE)]
        if stems:
            # A longer name is a variant, or a small helper of the model itself.
            return models[min(stems, key=len)]
    if len(models) == 1 and not quant:
        return next(iter(models.values()))
    problem = f"no {quant}" if quant else "several models"
    raise UsageError(f"{place} has {problem}. It has: {', '.join(models)}.", hint)


def _stem(path: str) -> str:
    return _GGUF_SUFFIX.sub("", path)


def _are_parts_of_one_model(other: Path, path: Path) -> bool:
    return "-of-" in other.name and "-of-" in path.name and _stem(other.name) == _stem(path.name)
