"""The kinds of server that LCA knows by name. A new one is one line in PRESETS."""

from dataclasses import dataclass

ANTHROPIC_API = "https://api.anthropic.com"


@dataclass(frozen=True, slots=True)
class Preset:
    name: str
    label: str
    url: str = ""
    wire: str = "openai"
    """The name of its wire format, from FORMATS in llm/formats."""
    key_variable: str = ""
    """Only a cloud has one."""
    model: str = ""
    max_output: int = 0
    """For a model whose server does not tell its own."""
    refuses: frozenset[str] = frozenset()
    """What the server at `url` is known to refuse, as values of `Quirk` in llm/quirks.py."""

    @property
    def cloud(self) -> bool:
        return bool(self.key_variable)


COMPATIBLE = Preset("openai-compatible", "Another OpenAI-compatible server")
MANAGED = Preset("local", "The server of `lca local`", "http://localhost/v1")
"""Its real address is known only once it has started."""
CLAUDE = Preset("claude", "Anthropic", ANTHROPIC_API, "anthropic", "ANTHROPIC_API_KEY", "claude-sonnet-5-6", 32_000)
OPENAI = Preset(
    "openai", "OpenAI", "https://api.openai.com/v1", "openai", "OPENAI_API_KEY", "gpt-4o-mini", 32_000,
    frozenset({"max_tokens"}),
)  # fmt: skip
_GEMINI_API = "https://generativelanguage.googleapis.com/v1beta/openai"

PRESETS = {
    preset.name: preset
    for preset in (
        Preset("ollama", "Ollama", "http://localhost:11434/v1"),
        Preset("llamacpp", "llama.cpp", "http://localhost:8080/v1"),
        Preset("lmstudio", "LM Studio", "http://localhost:1234/v1"),
        Preset("vllm", "vLLM", "http://localhost:8000/v1"),
        COMPATIBLE,
        OPENAI,
        CLAUDE,
        Preset("gemini", "Gemini", _GEMINI_API, "openai", "GEMINI_API_KEY", "gemini-flash-latest", 32_000),
        MANAGED,
    )
}
