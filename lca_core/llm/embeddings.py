"""Ask an OpenAI-compatible server for the vectors of texts."""

import math
from collections.abc import Sequence
from typing import Any

from lca_core.config.endpoint import Endpoint
from lca_core.llm.connection import Connection
from lca_core.protocol.errors import ProviderError, SettingsError

_MAX_TEXT_LENGTH = 1_600
"""In characters. It is about the 512 tokens that small models take."""
_MIN_TEXT_LENGTH = 200
_MAX_DIMENSIONS = 16_384
INPUT_ERROR_STATUSES = (400, 413, 422, 500)
"""The statuses with which servers refuse a text, or a batch that is too large."""
# These models were trained with a word in front that says what a text is for: a query, or a document.
_PREFIXES = {"nomic-embed": ("search_query: ", "search_document: "), "e5-": ("query: ", "passage: ")}


async def embed(
    connection: Connection, endpoint: Endpoint, texts: Sequence[str], is_query: bool, seconds: float
) -> list[list[float]]:
    """Return a vector for the start of each text. Raises LcaError."""
    if endpoint.wire == "anthropic":
        raise SettingsError(f"{endpoint.name} has no embeddings.", 'Name another provider in "routing.embedding".')
    prefix = _prefix_for(endpoint.model, is_query)
    await connection.connect()
    max_length = _MAX_TEXT_LENGTH
    while True:
        body = {"model": endpoint.model, "input": [prefix + text[:max_length] for text in texts]}
        try:
            reply = await connection.fetch("/embeddings", body, seconds, log_body=False)
            return _parse_vectors(reply, len(texts), endpoint)
        except ProviderError as error:
            # Servers have no common way to say that a text is too long.
            max_length = min(max_length, max(map(len, texts))) // 2
            if error.status not in INPUT_ERROR_STATUSES or max_length < _MIN_TEXT_LENGTH:
                if error.suggests_resend:
                    error.hint = "`lca index` tries again."
                raise


def _prefix_for(model: str, is_query: bool) -> str:
    for family, (query_prefix, document_prefix) in _PREFIXES.items():
        if family in model.lower():
            return query_prefix if is_query else document_prefix
    return ""


def _parse_vectors(reply: Any, count: int, endpoint: Endpoint) -> list[list[float]]:
    try:
        items = sorted(reply["data"], key=lambda item: item.get("index", 0))
        vectors = [item["embedding"] for item in items]
        (width,) = set(map(len, vectors))  # This raises ValueError unless all have the same length.
        if len(vectors) == count and 0 < width <= _MAX_DIMENSIONS and math.isfinite(sum(map(sum, vectors))):
            return vectors
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        pass
    raise ProviderError(
        f"{endpoint.display_url} did not answer with one vector for each text.",
        f"Check that {endpoint.model} is an embedding model.",
    )
