"""From what the user named to the files of one model."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lca_core.llm.local import catalogue, convert, gguf, hub, state
from lca_core.protocol.errors import UsageError

_REPOSITORY = re.compile(r"(?:(?:https://)?(?:huggingface|hf)\.co/)?(\w[\w.-]*/\w[\w.-]*)(?::([\w.-]+))?", re.ASCII)
_ENDING = re.compile(r"(-\d{5}-of-\d{5})?\.gguf$", re.IGNORECASE)
_NO_MODEL = re.compile("mmproj|imatrix", re.IGNORECASE)
_PREFERRED = ("Q4_K_M", "MXFP4", "Q4_K_XL", "Q4_0", "Q5_K_M", "Q8_0")


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    origin: str
    """What `find` takes to give this again."""
    file: Path
    """The GGUF to serve, or its first part. It may not exist yet."""
    size: int
    """Of all its parts."""
    downloads: Sequence[hub.File] = ()
    """They go beside `file`."""
    safetensors: Path | None = None
    """The folder from which `file` has yet to be made."""


def find(wanted: str, root: Path) -> Source:
    """A name in the catalogue, a path from `root`, or a hub repository, in that order."""
    if entry := catalogue.named(wanted):
        return replace(_on_hub(*entry.source.partition(":")[::2]), name=entry.name, origin=entry.name)
    path = Path(os.path.abspath(root / os.path.expanduser(wanted)))
    if os.path.isdir(path):
        return _in_folder(path)
    if os.path.isfile(path):
        return _in_place(path)
    if (found := _REPOSITORY.fullmatch(wanted)) and not _ENDING.search(wanted):
        return _on_hub(found[1], found[2] or "")
    names = ", ".join(entry.name for entry in catalogue.MODELS)
    raise UsageError(f'"{wanted}" is no model, file or folder.', f"Name one of {names}, or OWNER/REPOSITORY[:QUANT].")


def _in_place(path: Path) -> Source:
    gguf.read_metadata(path)
    parts = sorted(other for other in path.parent.iterdir() if other == path or _is_part(other, path))
    return Source(_stem(path.name), str(path), parts[0], sum(part.stat().st_size for part in parts))


def _in_folder(folder: Path) -> Source:
    if parts := _choose(sorted(os.listdir(folder)), "", str(folder), "Name one of the files."):
        return _in_place(folder / parts[0])
    if not (weights := sorted(folder.glob("*.safetensors"))):
        raise UsageError(f"{folder} holds no GGUF or safetensors file.", "Name the folder that has the weights.")
    convert.metadata(folder)
    stamps = repr([(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in weights])
    home = state.folder() / "models" / f"{folder.name}-{hashlib.sha256(stamps.encode()).hexdigest()[:8]}"
    return _converted(folder.name, str(folder), home, sum(path.stat().st_size for path in weights), folder, [])


def _on_hub(repository: str, quant: str) -> Source:
    files = {file.path: file for file in hub.listing(repository)}
    home = state.folder() / "models" / repository.replace("/", "--")
    origin = f"{repository}:{quant}" if quant else repository
    if paths := _choose(sorted(files), quant, repository, f"Name one, as in {repository}:QUANT."):
        parts = [files[path] for path in paths]
        return Source(_stem(parts[0].name), origin, home / parts[0].name, sum(part.size for part in parts), parts)
    weights = [file for path, file in files.items() if re.fullmatch(r"model[\w-]*\.safetensors", path)]
    if not weights or not files.keys() >= set(convert.DESCRIPTIONS):
        raise UsageError(f"{repository} has no model that LCA can run.", "Name a repository of GGUF files.")
    if quant.lower() not in ("", convert.QUANT):
        raise UsageError(f"{repository} has only safetensors, which become {convert.QUANT}.", f"Leave out :{quant}.")
    downloads = [*(files[name] for name in convert.DESCRIPTIONS), *weights]
    return _converted(repository.partition("/")[2], origin, home, sum(file.size for file in weights), home, downloads)


def _converted(name: str, origin: str, home: Path, size: int, folder: Path, downloads: list[hub.File]) -> Source:
    if (file := home / f"{convert.QUANT}.gguf").is_file():
        return Source(name, origin, file, file.stat().st_size)
    return Source(name, origin, file, int(size * convert.QUANT_SHARE), downloads, folder)


def _choose(paths: list[str], quant: str, place: str, hint: str) -> list[str]:
    """The parts of one GGUF model among `paths`; none if there is no GGUF."""
    models: dict[str, list[str]] = {}
    for path in paths:
        if _ENDING.search(path) and not _NO_MODEL.search(path):
            models.setdefault(_stem(path), []).append(path)
    for wanted in (quant,) if quant else _PREFERRED:
        if stems := [stem for stem in models if re.search(rf"(^|[-./]){re.escape(wanted)}$", stem, re.IGNORECASE)]:
            # A longer name is a variant, or a small helper of the model itself.
            return models[min(stems, key=len)]
    if not models or (len(models) == 1 and not quant):
        return next(iter(models.values()), [])
    trouble = f"no {quant}" if quant else "several models"
    raise UsageError(f"{place} has {trouble}. It has: {', '.join(models)}.", hint)


def _stem(path: str) -> str:
    return _ENDING.sub("", path)


def _is_part(other: Path, path: Path) -> bool:
    return all("-of-" in each.name for each in (other, path)) and _stem(other.name) == _stem(path.name)
