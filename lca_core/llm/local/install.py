"""Carry out an install plan. The settings change only after the model has loaded."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import httpx

from lca_core.config import layers, setup_file
from lca_core.config.home import private_folder
from lca_core.llm.local import child, convert, gguf, hub, llama_cpp, locks, server, state
from lca_core.llm.local.plan import InstallPlan
from lca_core.llm.local.progress import Progress
from lca_core.llm.local.sources import ModelSource
from lca_core.protocol.errors import LcaError, SettingsError, StorageError, describe_error
from lca_core.protocol.messages import Json


def run_plan(
    plan: InstallPlan, progress: Progress, root: Path, variables: Mapping[str, str], editor: Json | None = None
) -> tuple[str, list[str]]:
    """Return a line that says what is ready, and any warnings. The last three are as for `layers.load`."""
    source = plan.source
    with _setup_lock():
        _download(source, progress)
        program = plan.program or llama_cpp.install(progress)
        if source.safetensors:
            _convert(source, source.safetensors, program, progress)
        model = _installed_model(plan, program)
        warnings = _switch_to(model, progress, variables)
    setup_file.update({"provider": "local"})
    warnings += _warn_if_overridden(root, variables, editor)
    return f"Ready, with {model.name} and a context of {model.context:,} tokens.", warnings


@contextmanager
def _setup_lock() -> Iterator[None]:
    try:
        descriptor = locks.try_acquire(private_folder("local") / "setup.lock")
        if descriptor is None:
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


def _download(source: ModelSource, progress: Progress) -> None:
    for file in source.downloads:
        source.file.parent.mkdir(parents=True, exist_ok=True)
        if source.safetensors and file.name not in convert.CONFIG_FILES:
            # This refuses an unknown architecture before its weights are downloaded.
            convert.load_metadata(source.safetensors)
        hub.download(file, source.file.parent, progress)


def _convert(source: ModelSource, folder: Path, program: Path, progress: Progress) -> None:
    source.file.parent.mkdir(parents=True, exist_ok=True)
    full = source.file.with_name("full.part")
    quantised = source.file.with_suffix(".part")
    try:
        progress.begin("Converting to GGUF")
        convert.to_gguf(folder, full, progress.count)
        progress.begin(f"Quantising to {convert.QUANT}")
        command = (llama_cpp.quantizer(program), full, quantised, convert.QUANT)
        child.run(command, "quantise the model", "Check the disk, or name a GGUF file instead.", progress.tick)
        quantised.replace(source.file)
    finally:
        full.unlink(missing_ok=True)
        quantised.unlink(missing_ok=True)
    for file in source.downloads:
        (source.file.parent / file.name).unlink()


def _installed_model(plan: InstallPlan, program: Path) -> state.InstalledModel:
    source = plan.source
    metadata = gguf.read_metadata(source.file)
    architecture = metadata.get("general.architecture")
    max_context = metadata.get(f"{architecture}.context_length") or plan.context
    template = ""
    if metadata.get("tokenizer.ggml.pre") == "smollm" and "tools" not in metadata.get("tokenizer.chat_template", ""):
        template = "smollm2.jinja"
    return state.InstalledModel(
        source.name, source.origin, str(source.file), str(program), min(plan.context, max_context), template
    )


def _switch_to(model: state.InstalledModel, progress: Progress, variables: Mapping[str, str]) -> list[str]:
    """Install the model and load it. Go back to the earlier one if that fails. Return any warnings."""
    earlier = state.installed()
    lease = server.Lease(variables)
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
        url = address.url.removesuffix("/v1") + "/props"
        response = httpx.get(url, headers={"Authorization": f"Bearer {address.key}"}, trust_env=False)
        if not response.json()["chat_template_caps"]["supports_tools"]:
            return ["This model's chat template has no tools, so it can only write its calls as text."]
    return []


def _warn_if_overridden(root: Path, variables: Mapping[str, str], editor: Json | None) -> list[str]:
    try:
        loaded = layers.load(root, editor=editor, variables=variables)
    except SettingsError as error:
        return [str(error)]
    provider = str(loaded.settings.provider)
    if provider == "local":
        return []
    key = "configSource" if str(setup_file.setup_path()) in loaded.ignored else "provider"
    layer = loaded.origins[key]
    place = layer.location(layer.entries[key])
    return [f'LCA will still use "{provider}" here, because "{key}" is set in {place}. Remove it to use this model.']
