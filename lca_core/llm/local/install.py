"""Carry out an install plan. The settings change only after the model has loaded."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import httpx

from lca_core.config import layers, setup_file
from lca_core.config.home import private_folder
from lca_core.llm.local import chat_formats, convert, gguf, hub, locks, server, state
from lca_core.llm.local.ollama.existing import OllamaModel
from lca_core.llm.local.plan import SLOW_RUNTIME, InstallPlan, works_in_ollama
from lca_core.llm.local.progress import Progress
from lca_core.llm.local.runtimes import RuntimeChoice
from lca_core.llm.local.sources import ModelSource
from lca_core.llm.local.state import RuntimeKind
from lca_core.protocol.errors import LcaError, SettingsError, StorageError, UsageError, describe_error
from lca_core.protocol.messages import Json


def run_plan(
    plan: InstallPlan, progress: Progress, root: Path, variables: Mapping[str, str], editor: Json | None = None
) -> tuple[str, list[str]]:
    """Return a line that says what is ready, and any warnings. The last three are as for `layers.load`."""
    source = plan.source
    with _setup_lock():
        if isinstance(source, ModelSource):
            _download(source, progress)
            if source.safetensors:
                _convert(source, source.safetensors, progress)
        model, warnings = _try_runtimes(plan, progress, variables)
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


def _convert(source: ModelSource, folder: Path, progress: Progress) -> None:
    source.file.parent.mkdir(parents=True, exist_ok=True)
    part = source.file.with_suffix(".part")
    try:
        progress.begin(f"Converting to GGUF, as {convert.QUANT}")
        convert.to_gguf(folder, part, progress.count)
        part.replace(source.file)
    finally:
        part.unlink(missing_ok=True)
    for file in source.downloads:
        (source.file.parent / file.name).unlink()


def _try_runtimes(
    plan: InstallPlan, progress: Progress, variables: Mapping[str, str]
) -> tuple[state.InstalledModel, list[str]]:
    """Switch to the first runtime that loads the model. Return the record and any warnings, or raise the last error."""
    choices = plan.runtimes
    if isinstance(plan.source, ModelSource) and not works_in_ollama(plan.source.file):
        choices = [choice for choice in choices if choice.kind is not RuntimeKind.OLLAMA]
    if not choices:
        raise UsageError(
            f"LCA cannot run {plan.source.name} in Ollama from a file.",
            "Use --runtime llama.cpp, or get the model with `ollama pull` and name it.",
        )
    warnings = []
    for choice in choices:
        model = _installed_model(plan, choice)
        try:
            if choice.package:
                choice.package.install(progress)
            warnings += _switch_to(model, progress, variables)
            break
        except LcaError as error:
            if choice is choices[-1] or progress.cancelled.is_set():
                raise
            warnings.append(f"{choice.program} was passed over. {error.message.rstrip()}")
    if choice.is_slow and choice is not plan.runtimes[0]:
        warnings.append(f"Slow: {SLOW_RUNTIME}.")
    return model, warnings


def _installed_model(plan: InstallPlan, choice: RuntimeChoice) -> state.InstalledModel:
    source = plan.source
    model = state.InstalledModel(
        source.name,
        source.origin,
        file="",
        program=str(choice.program or ""),
        context=plan.context,
        runtime=choice.kind,
        wanted_runtime=plan.wanted_runtime,
        isolated=choice.isolated,
    )
    if isinstance(source, OllamaModel):
        max_context = source.max_context
        model = replace(model, file=str(source.manifest or ""), ollama_model=source.name, ollama_url=source.url)
    else:
        metadata = gguf.read_metadata(source.file)
        max_context = gguf.trained_context(metadata)
        model = replace(model, file=str(source.file), template=chat_formats.find(metadata).jinja_template)
    return replace(model, context=min(plan.context, max_context or plan.context))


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
