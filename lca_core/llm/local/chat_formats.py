"""How each runtime turns a chat with tools into a prompt, for the families of models in the catalogue."""

from dataclasses import dataclass, field
from pathlib import Path

from lca_core.protocol.messages import Json

TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True, slots=True)
class ChatFormat:
    jinja_template: str = ""
    """For llama-server, where the model's own template cannot show tool calls."""
    go_template: str = ""
    """For Ollama, which cannot read a model's own template."""
    ollama_renderer: str = ""
    """One of Ollama's built-in formats, instead of a template."""
    sampling: Json = field(default_factory=dict)
    """The makers' advice, under Ollama's names."""
    thinks_unasked: bool = True

    @property
    def works_in_ollama(self) -> bool:
        return bool(self.go_template or self.ollama_renderer)


_SMOLLM2 = ChatFormat("smollm2.jinja", "smollm2.gotmpl")
_QWEN35 = ChatFormat(ollama_renderer="qwen3.5", sampling={"temperature": 0.6, "top_k": 20, "min_p": 0})
_BY_ARCHITECTURE = {
    "smollm3": ChatFormat("smollm3.jinja", "smollm3.gotmpl", sampling={"temperature": 0.6}, thinks_unasked=False),
    "qwen35": _QWEN35,
    "qwen35moe": _QWEN35,
    "gpt-oss": ChatFormat(go_template="gpt-oss.gotmpl", sampling={"temperature": 1, "top_p": 1, "min_p": 0}),
}


def find(metadata: Json) -> ChatFormat:
    """Return the format for a GGUF file's metadata. Any other model runs in llama-server, with its own template."""
    if metadata.get("tokenizer.ggml.pre") == "smollm" and "tools" not in metadata.get("tokenizer.chat_template", ""):
        return _SMOLLM2
    return _BY_ARCHITECTURE.get(metadata.get("general.architecture", ""), ChatFormat())
