"""Work out what a set-up would download and change, without doing any of it."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lca_core.config import setup_file
from lca_core.llm.local import catalogue, convert, hub, llama_cpp, sources, state
from lca_core.llm.local.progress import format_size
from lca_core.protocol.errors import StorageError, UsageError, describe_error

_MIN_CONTEXT = 2048
_SPARE_BYTES = 200_000_000


@dataclass(frozen=True, slots=True)
class InstallPlan:
    source: sources.ModelSource
    program: Path | None
    """None if it has to be installed."""
    context: int
    """The model's own limit may lower it."""
    memory: int
    refused_default: str = ""
    """The default model, if the hub refused it."""

    @property
    def download_bytes(self) -> int:
        """What is left of the model's files to download."""
        return sum(file.bytes_left(self.source.file.parent) for file in self.source.downloads)

    @property
    def disk_bytes(self) -> int:
        """The most space that is needed at once."""
        needed = self.download_bytes
        if self.source.safetensors:
            # The full and the quantised GGUF files exist together.
            needed += int(self.source.size * (1 + 1 / convert.QUANT_SIZE_RATIO))
        if not self.program:
            needed += llama_cpp.DISK_BYTES
        return needed

    def describe(self) -> list[str]:
        source = self.source
        lines = [f"Model:    {source.name}, with a context of up to {self.context:,} tokens"]
        if self.download_bytes:
            names = ", ".join(file.name for file in source.downloads if not file.is_downloaded(source.file.parent))
            lines.append(f"Download: {names} ({format_size(self.download_bytes)})")
            lines.append(f"          from {hub.host()}/{source.downloads[0].repository}")
            lines.append(f"          to {source.file.parent}")
        if source.safetensors:
            lines.append(f"Convert:  the safetensors to {source.file} ({format_size(source.size)})")
        elif not self.download_bytes:
            lines.append(f"Use:      {source.file}")
        if self.program:
            lines.append(f"Use:      {self.program}")
        else:
            lines.append(f"Download: llama.cpp and its installer (up to {format_size(llama_cpp.DOWNLOAD_BYTES)})")
            lines.append("          from conda-forge and PyPI")
            lines.append(f"          to {llama_cpp.prefix()}")
        if self.disk_bytes:
            lines.append(f"Disk:     up to {format_size(self.disk_bytes)}, of {format_size(_free_bytes())} free")
        lines.append(f'Set:      "provider" to "local" in {setup_file.setup_path()}')
        entry = catalogue.find(source.origin)
        if source.size > self.memory * 0.75 or (entry and not entry.fits(self.memory)):
            lines.append(f"Warning:  this machine's {self.memory / 2**30:.0f} GB of memory may be too little for it")
        if self.refused_default:
            lines.append(f"Warning:  {hub.host()} refuses {self.refused_default}, which would suit this machine better")
        return lines


def make_plan(wanted: str, root: Path, context: int | None = None) -> InstallPlan:
    """Plan for the model `wanted`, or else the installed one, or else the default. Nothing is downloaded yet."""
    if context is not None and context < _MIN_CONTEXT:
        raise UsageError(f"A context of {context} tokens is too small.", f"Give at least {_MIN_CONTEXT}.")
    setup_file.load()  # A broken one would otherwise be found only after the download.
    memory = catalogue.machine_memory()
    installed = state.installed()
    default = catalogue.default(memory)
    origin = wanted or (installed.source if installed else default.name)
    same_model = installed if installed and installed.source == origin else None
    try:
        # A folder that is named again may have new weights.
        if same_model and os.path.isfile(same_model.file) and not os.path.isdir(wanted):
            file = Path(same_model.file)
            source = sources.ModelSource(same_model.name, origin, file, file.stat().st_size)
        elif wanted or installed:
            source = sources.find(origin, root)
        else:
            source = _first_available(default, root)
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename or origin}: {describe_error(error)}.") from error
    if context is None:
        context = same_model.context if same_model else _default_context(source)
    refused_default = "" if wanted or source.origin == origin else origin
    program = llama_cpp.find(to_convert=bool(source.safetensors))
    plan = InstallPlan(source, program, context, memory, refused_default)
    _check_disk_space(plan)
    return plan


def _default_context(source: sources.ModelSource) -> int:
    entry = catalogue.find(source.origin)
    return entry.context if entry else catalogue.DEFAULT_CONTEXT


def _check_disk_space(plan: InstallPlan) -> None:
    if not plan.disk_bytes:
        return
    needed = plan.disk_bytes + _SPARE_BYTES
    free = _free_bytes()
    if needed > free:
        raise StorageError(
            f"{plan.source.name} needs {format_size(needed)} in {state.folder()}, which has {format_size(free)} free.",
            "Free some space, choose a smaller model, or make that folder a link to another disk.",
        )


def _first_available(default: catalogue.CatalogueEntry, root: Path) -> sources.ModelSource:
    """Try the default model, the next smaller, and the tiny one. A mirror of the hub may not have them all."""
    start = catalogue.MODELS.index(default)
    for entry in catalogue.MODELS[start : start + 2]:
        with suppress(hub.HubRefusedError):
            return sources.find(entry.name, root)
    return sources.find(catalogue.TINY.name, root)


def _free_bytes() -> int:
    models = state.folder() / "models"
    nearest = next(folder for folder in (models, *models.parents) if folder.exists())
    return shutil.disk_usage(nearest).free
