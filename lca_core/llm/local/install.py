"""Carrying out a plan. The settings change only once the model has been seen to load."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import httpx

from lca_core.config import layers, setup_file
from lca_core.config.home import private_folder
from lca_core.llm.local import child, convert, gguf, hub, llama_cpp, locks, server, state
from lca_core.llm.local.plan import InstallPlan
from lca_core.llm.local.progress import Progress
from lca_core.llm.local.sources import Source
from lca_core.protocol.errors import LcaError, SettingsError, StorageError, describe_error
from lca_core.protocol.messages import Json


def carry_out(plan: InstallPlan, progress: Progress, root: Path, editor: Json | None = None) -> tuple[str, list[str]]:
    """Gives a line that says what is ready, and any warnings. `root` and `editor` are as for `layers.load`."""
    source = plan.source
    with _alone():
        _download(source, progress)
        program = plan.program or llama_cpp.install(progress)
        if source.safetensors:
            _convert(source, source.safetensors, program, progress)
        model = _describe(plan, program)
        warnings = _switch_to(model, progress)
    setup_file.update({"provider": "local"})
    return f"Ready, with {model.name} and a context of {model.context:,} tokens.", warnings + _overridden(root, editor)


@contextmanager
def _alone() -> Iterator[None]:
    try:
        if (descriptor := locks.take(private_folder("local") / "setup.lock")) is None:
            raise LcaError("Another LCA process is setting up a local model.", "Wait for it to finish.")
        try:
            yield
        finally:
            os.close(descriptor)
    except OSError as error:
        raise StorageError(
            f"Cannot write {error.filename or state.folder()}: {describe_error(error)}.",
            "Check the disk, and run it again.",
        ) from error


def _download(source: Source, progress: Progress) -> None:
    for file in source.downloads:
        source.file.parent.mkdir(parents=True, exist_ok=True)
        if source.safetensors and file.name not in convert.DESCRIPTIONS:
            convert.metadata(source.safetensors)  # refuses an unknown design before its weights are fetched
        hub.download(file, source.file.parent, progress)


def _convert(source: Source, folder: Path, program: Path, progress: Progress) -> None:
    source.file.parent.mkdir(parents=True, exist_ok=True)
    full, small = source.file.with_name("full.part"), source.file.with_suffix(".part")
    try:
        progress.begin("Converting to GGUF")
        convert.to_gguf(folder, full, progress.count)
        progress.begin(f"Quantising to {convert.QUANT}")
        command = (llama_cpp.quantizer(program), full, small, convert.QUANT)
        child.run(command, "quantise the model", "Check the disk, or name a GGUF file instead.", progress.tick)
        small.replace(source.file)
    finally:
        full.unlink(missing_ok=True)
        small.unlink(missing_ok=True)
    for file in source.downloads:
        (source.file.parent / file.name).unlink()


def _describe(plan: InstallPlan, program: Path) -> state.Installed:
    source, metadata = plan.source, gguf.read_metadata(plan.source.file)
    trained = metadata.get(f"{metadata.get('general.architecture')}.context_length") or plan.context
    smol = metadata.get("tokenizer.ggml.pre") == "smollm" and "tools" not in metadata.get("tokenizer.chat_template", "")
    template = "smollm2.jinja" if smol else ""
    return state.Installed(
        source.name, source.origin, str(source.file), str(program), min(plan.context, trained), template
    )


def _switch_to(model: state.Installed, progress: Progress) -> list[str]:
    earlier, lease = state.installed(), server.Lease()
    state.set_installed(replace(model, idle_seconds=earlier.idle_seconds) if earlier else model)
    try:
        address = lease.acquire(progress.begin, progress.cancelled)
    except BaseException:
        state.set_installed(earlier)
        server.stop()
        raise
    finally:
        lease.release()
    with suppress(httpx.HTTPError, ValueError, LookupError):
        url, headers = address.url.removesuffix("/v1") + "/props", {"Authorization": f"Bearer {address.key}"}
        if not httpx.get(url, headers=headers, trust_env=False).json()["chat_template_caps"]["supports_tools"]:
            return ["This model's chat template has no tools, so it can only write its calls as text."]
    return []


def _overridden(root: Path, editor: Json | None) -> list[str]:
    try:
        loaded = layers.load(root, editor=editor)
    except SettingsError as error:
        return [str(error)]
    if (provider := str(loaded.settings.provider)) == "local":
        return []
    key = "configSource" if str(setup_file.setup_path()) in loaded.ignored else "provider"
    place = loaded.origins[key].location(loaded.origins[key].entries[key])
    return [f'LCA will still use "{provider}" here, because "{key}" is set in {place}. Remove it to use this model.']
