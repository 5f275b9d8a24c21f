"""The kinds of server that LCA knows by name. A new one is one entry in PRESETS."""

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
    """The environment variable for its API key. Only a cloud provider has one."""
    model: str = ""
    catalogue_id: str = ""
    """Its id in the package genai-prices, which has its models' windows and prices."""
    known_quirks: tuple[str, ...] = ()
    """What its documentation says that it refuses or needs, as values of `Quirk` in llm/quirks.py."""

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
    catalogue_id="anthropic",
)
OPENAI = Preset(
    "openai",
    "OpenAI",
    "https://api.openai.com/v1",
    wire="responses",
    key_variable="OPENAI_API_KEY",
    model="gpt-6.2-sol",
    catalogue_id="openai",
    known_quirks=("max_tokens", "long_call_ids"),
)
GEMINI = Preset(
    "gemini",
    "Gemini",
    "https://generativelanguage.googleapis.com/v1beta/openai",
    key_variable="GEMINI_API_KEY",
    model="gemini-flash-latest",
    catalogue_id="google",
    known_quirks=("thought_signature",),
)
OPENROUTER = Preset(
    "openrouter",
    "OpenRouter",
    "https://openrouter.ai/api/v1",
    key_variable="OPENROUTER_API_KEY",
    model="anthropic/claude-sonnet-5.6",
    catalogue_id="openrouter",
)
AZURE = Preset(
    "azure",
    "Azure OpenAI",
    key_variable="AZURE_OPENAI_API_KEY",
    catalogue_id="azure",
    known_quirks=("long_call_ids",),
)
DEEPSEEK = Preset(
    "deepseek",
    "DeepSeek",
    "https://api.deepseek.com",
    key_variable="DEEPSEEK_API_KEY",
    model="deepseek-flash",
    catalogue_id="deepseek",
    known_quirks=("all_reasoning",),
)
_MISTRAL = Preset(
    "mistral",
    "Mistral",
    "https://api.mistral.ai/v1",
    key_variable="MISTRAL_API_KEY",
    model="mistral-large-latest",
    catalogue_id="mistral",
    known_quirks=("stream_options", "user", "short_call_ids"),
)
_XAI = Preset("xai", "xAI", "https://api.x.ai/v1", key_variable="XAI_API_KEY", model="grok-4.7", catalogue_id="x-ai")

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
        GEMINI,
        OPENROUTER,
        AZURE,
        DEEPSEEK,
        _MISTRAL,
        _XAI,
        MANAGED,
    )
}
