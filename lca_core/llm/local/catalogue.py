"""The models that LCA suggests, and which of them suits this machine."""

from dataclasses import dataclass

DEFAULT_CONTEXT = 32_768
_GIB = 2**30
# A machine reports somewhat less memory than it is sold with.
_REPORTED_SHARE = 0.9


@dataclass(frozen=True, slots=True)
class CatalogueEntry:
    name: str
    source: str
    download_gb: float
    memory_gb: int
    """Of the whole machine and its graphics cards, with room left for an editor and a build."""
    about: str
    context: int = DEFAULT_CONTEXT

    @property
    def summary(self) -> str:
        return f"{self.download_gb:.1f} GB, for {self.memory_gb} GB of memory"

    def fits(self, memory: int) -> bool:
        return memory >= self.memory_gb * _GIB * _REPORTED_SHARE


SMALL = CatalogueEntry("smollm3", "HuggingFaceTB/SmolLM3-3B", 6.2, 8, "small: for simple fixes", 16_384)
TINY = CatalogueEntry(
    "smollm2", "HuggingFaceTB/SmolLM2-1.7B-Instruct", 3.4, 4, "tiny: for trying LCA, not for real work", 8192
)
MODELS = (
    CatalogueEntry("qwen3.6-35b", "unsloth/Qwen3.6-35B-A3B-GGUF:UD-Q4_K_M", 22.1, 32, "the ablest, and quick", 65_536),
    CatalogueEntry("gpt-oss-20b", "ggml-org/gpt-oss-20b-GGUF:MXFP4", 12.1, 24, "able, and quick without a GPU", 65_536),
    CatalogueEntry("qwen3.5-9b", "unsloth/Qwen3.5-9B-GGUF:Q4_K_M", 5.7, 16, "able, but slow without a GPU"),
    CatalogueEntry("qwen3.5-4b", "unsloth/Qwen3.5-4B-GGUF:Q4_K_M", 2.7, 8, "for small tasks"),
    CatalogueEntry("qwen3.5-2b", "unsloth/Qwen3.5-2B-GGUF:Q4_K_M", 1.3, 4, "for single edits"),
    SMALL,
    TINY,
)
"""Best first."""


def find(name: str) -> CatalogueEntry | None:
    return next((entry for entry in MODELS if entry.name == name.lower()), None)


def default(memory: int) -> CatalogueEntry:
    """Return the best model that fits in `memory` bytes, or else the smallest that is fit for real work."""
    candidates = [entry for entry in MODELS if entry not in (SMALL, TINY)]
    return next((entry for entry in candidates if entry.fits(memory)), candidates[-1])
