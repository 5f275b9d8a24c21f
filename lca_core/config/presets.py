"""The kinds of server that LCA knows by name. A new one is one line in PRESETS."""

from dataclasses import dataclass

ANTHROPIC_API = "https://api.anthropic.com"
_CLOUD_MAX_OUTPUT = 32_000


@dataclass(frozen=True, slots=True)
class Preset:
    name: str
    label: str
    url: str = ""
    wire: str = "openai"
    """The name of its wire format, from FORMATS in llm/formats."""
    key_variable: str = ""
    """The environment variable for its API key. Only a cloud provider has one."""
    model: str = ""
    max_output: int = 0
    """The limit of output tokens, for a model whose server reports none."""
    known_quirks: frozenset[str] = frozenset()
    """What the server at `url` is known to refuse, as values of `Quirk` in llm/quirks.py."""

    @property
    def is_cloud(self) -> bool:
        return bool(self.key_variable)


COMPATIBLE = Preset("openai-compatible", "Another OpenAI-compatible server")
MANAGED = Preset("local", "The server of `lca local`", "http://localhost/v1")
"""Its real address is known only once it has started."""
CLAUDE = Preset(
    "claude",
    "Anthropic",
    ANTHROPIC_API,
    wire="anthropic",
    key_variable="ANTHROPIC_API_KEY",
    model="claude-sonnet-5-6",
    max_output=_CLOUD_MAX_OUTPUT,
)
OPENAI = Preset(
    "openai",
    "OpenAI",
    "https://api.openai.com/v1",
    key_variable="OPENAI_API_KEY",
    model="gpt-4o-mini",
    max_output=_CLOUD_MAX_OUTPUT,
    known_quirks=frozenset({"max_tokens"}),
)
_GEMINI = Preset(
    "gemini",
    "Gemini",
    "https://generativelanguage.googleapis.com/v1beta/openai",
    key_variable="GEMINI_API_KEY",
    model="gemini-flash-latest",
    max_output=_CLOUD_MAX_OUTPUT,
)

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
        _GEMINI,
        MANAGED,
    )
}
