"""The models to offer the user: those that their Ollama has, and those of the catalogue."""

from dataclasses import dataclass

from lca_core.llm.local import catalogue, hardware
from lca_core.llm.local.ollama import existing
from lca_core.llm.local.progress import format_size

_MAX_SHARE_OF_MEMORY = 0.75


@dataclass(frozen=True, slots=True)
class ModelSuggestion:
    name: str
    summary: str
    about: str
    is_default: bool


def fits(size: int, memory: int) -> bool:
    return size <= memory * _MAX_SHARE_OF_MEMORY


def default(machine: hardware.Hardware, ollama_models: list[existing.OllamaModel]) -> str:
    """Name the largest of Ollama's models that has tools and fits, or else the best of the catalogue that fits."""
    for model in ollama_models:
        if model.has_tools and fits(model.size, machine.total_memory):
            return model.origin
    return catalogue.default(machine.total_memory).name


def list_all() -> list[ModelSuggestion]:
    ollama_models = existing.list_models()
    chosen = default(hardware.detect(), ollama_models)
    rows = [(entry.name, entry.summary, entry.about) for entry in catalogue.MODELS]
    for model in ollama_models:
        about = "needs no download" if model.has_tools else "needs no download, but has no tools"
        rows.append((model.origin, f"{format_size(model.size)}, in your Ollama", about))
    return [ModelSuggestion(name, summary, about, name == chosen) for name, summary, about in rows]
