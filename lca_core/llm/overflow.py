"""Recognise a request that was too long for the context window, and the figures that the server gives for it."""

import re

from lca_core.protocol.errors import ProviderError

_CODES = ("context_length_exceeded", "exceed_context_size_error", "model_context_window_exceeded")
_WORDS = re.compile(
    r"context[ _](size|length|window|limit)|max_model_len|maximum model length|(prompt|input) is too long"
    r"|maximum prompt length|input token count|too many (input )?tokens|context (the )?overflows|reduce the length"
    r"|`inputs` tokens|model token limit|prompt token count|exceeds max length|range of input length|>= ?n_ctx",
    re.IGNORECASE,
)
_OUTPUT_LIMIT_ALONE = re.compile(r"max[_ ](completion_|output_)?tokens\W+must be", re.IGNORECASE)
_MIN_WINDOW = 512
_WINDOW = re.compile(
    r"(?:context[ _](?:size|length|window)|n_ctx|max_model_len|(?:model|prompt) length|tokens allowed)"
    r"(?: is| of| only|[ :=(])*(\d[\d,]{2,10})"
    r"|(?:> |<= |\blimit(?: of|:)? |\[1, |model with )(\d{3,9})\b(?! \+| ?(?:char|byte))",
    re.IGNORECASE,
)
_PROMPT_TOKENS = re.compile(
    r"(?:request \(|too long: |token count (?:of |\()|resulted in |request has |prompt contains )(\d{3,9})\b"
    r"|\((\d{3,9}) in the messages",
    re.IGNORECASE,
)


def is_overflow(error: ProviderError) -> bool:
    if error.status == 429 or (_OUTPUT_LIMIT_ALONE.search(error.body.own_words) and not stated_window(error)):
        return False
    return error.status == 413 or error.body.code in _CODES or bool(_WORDS.search(error.body.own_words))


def stated_window(error: ProviderError) -> int:
    """Return the context window that an error names, or 0."""
    window = error.body.window or _first_number(_WINDOW, error.body.own_words)
    return window if window >= _MIN_WINDOW else 0


def stated_prompt_tokens(error: ProviderError) -> int:
    """Return what the server counted in the request, without the reply, or 0."""
    return error.body.prompt_tokens or _first_number(_PROMPT_TOKENS, error.body.own_words)


def _first_number(pattern: re.Pattern[str], text: str) -> int:
    match = pattern.search(text)
    return int((match[1] or match[2]).replace(",", "")) if match else 0
