"""What a set-up would download and change, worked out without doing any of it."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lca_core.config import setup_file
from lca_core.llm.local import catalogue, convert, hub, llama_cpp, sources, state
from lca_core.llm.local.progress import amount
from lca_core.protocol.errors import StorageError, UsageError, describe_error

_SMALLEST_CONTEXT = 2048
_SPARE_BYTES = 200_000_000


@dataclass(frozen=True, slots=True)
class InstallPlan:
    source: sources.Source
    program: Path | None
    """None if it has to be installed."""
    context: int
    """The model's own limit may lower it."""
    memory: int
    instead_of: str = ""
    """The default model, if the hub refused it."""

    @property
    def download(self) -> int:
        """What is left of the model's files, in bytes."""
        return sum(file.missing_from(self.source.file.parent) for file in self.source.downloads)

    @property
    def disk(self) -> int:
        """The most that is needed at once, in bytes."""
        converting = self.source.size * (1 + 1 / convert.QUANT_SHARE) if self.source.safetensors else 0
        return self.download + int(converting) + (0 if self.program else llama_cpp.DISK_BYTES)

    def lines(self) -> list[str]:
        source = self.source
        lines = [f"Model:    {source.name}, with a context of up to {self.context:,} tokens"]
        if self.download:
            names = ", ".join(file.name for file in source.downloads if not file.is_in(source.file.parent))
            lines.append(f"Download: {names} ({amount(self.download)})")
            lines.append(f"          from {hub.host()}/{source.downloads[0].repository}")
            lines.append(f"          to {source.file.parent}")
        if source.safetensors:
            lines.append(f"Convert:  the safetensors to {source.file} ({amount(source.size)})")
        elif not self.download:
            lines.append(f"Use:      {source.file}")
        if self.program:
            lines.append(f"Use:      {self.program}")
        else:
            lines.append(f"Download: llama.cpp and its installer (up to {amount(llama_cpp.DOWNLOAD_BYTES)})")
            lines.append("          from conda-forge and PyPI")
            lines.append(f"          to {llama_cpp.prefix()}")
        if self.disk:
            lines.append(f"Disk:     up to {amount(self.disk)}, of {amount(_free_bytes())} free")
        lines.append(f'Set:      "provider" to "local" in {setup_file.setup_path()}')
        entry = catalogue.named(source.origin)
        if source.size > self.memory * 0.75 or (entry and not entry.fits(self.memory)):
            lines.append(f"Warning:  this machine's {self.memory / 2**30:.0f} GB of memory may be too little for it")
        if self.instead_of:
            lines.append(f"Warning:  {hub.host()} refuses {self.instead_of}, which would suit this machine better")
        return lines


def make(wanted: str, root: Path, context: int | None = None) -> InstallPlan:
    """With no model named, the one that is set up, else the default. The hub is asked only for lists of files."""
    if context is not None and context < _SMALLEST_CONTEXT:
        raise UsageError(f"A context of {context} tokens is too small.", f"Give at least {_SMALLEST_CONTEXT}.")
    setup_file.load()  # A broken one would otherwise be found only after the download.
    memory, current = catalogue.machine_memory(), state.installed()
    origin = wanted or (current.source if current else catalogue.default(memory).name)
    same = current if current and current.source == origin else None
    try:
        # A folder that is named again may have new weights.
        if same and os.path.isfile(same.file) and not os.path.isdir(wanted):
            source = sources.Source(same.name, origin, Path(same.file), os.path.getsize(same.file))
        elif wanted or current:
            source = sources.find(origin, root)
        else:
            source = _best_offered(catalogue.default(memory), root)
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename or origin}: {describe_error(error)}.") from error
    usual = entry.context if (entry := catalogue.named(source.origin)) else catalogue.CONTEXT
    refused = "" if wanted or source.origin == origin else origin
    program = llama_cpp.find(to_convert=bool(source.safetensors))
    plan = InstallPlan(source, program, context or (same.context if same else usual), memory, refused)
    if plan.disk and (needed := plan.disk + _SPARE_BYTES) > (free := _free_bytes()):
        raise StorageError(
            f"{source.name} needs {amount(needed)} in {state.folder()}, which has {amount(free)} free.",
            "Free some space, choose a smaller model, or make that folder a link to another disk.",
        )
    return plan


def _best_offered(default: catalogue.Entry, root: Path) -> sources.Source:
    """A repository can be withdrawn, and a company's mirror may carry few."""
    for entry in catalogue.MODELS[catalogue.MODELS.index(default) :][:2]:
        with suppress(hub.Refused):
            return sources.find(entry.name, root)
    return sources.find(catalogue.TINY.name, root)


def _free_bytes() -> int:
    models = state.folder() / "models"
    return shutil.disk_usage(next(folder for folder in (models, *models.parents) if folder.exists())).free
