"""What a model's server has refused, read from its errors and remembered in models.json."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from lca_core.config.endpoint import Endpoint
from lca_core.config.home import read_table, write_table
from lca_core.protocol.errors import ProviderError, ServerFailure, StorageError
from lca_core.protocol.messages import Json

_FILE = "models.json"
_KEEP_SECONDS = 7 * 24 * 3600
"""Servers get updated and restarted with other flags, and learning again costs one request."""
_LEAST_OUTPUT = 256


def _unsupported(thing: str) -> str:
    no = r"(not|n't|un)\W?(support|allow|enabled|recogni[sz]ed|permitted)"
    return f"({thing}).{{0,80}}{no}|{no}.{{0,80}}({thing})"


# In order: what a request loses, the words that ask for it, and the field without which that would change nothing.
_REFUSALS = (
    ("max_tokens", r"use\W+max_completion_tokens|(unsupported|unknown) parameter\W+max_tokens", "max_tokens"),
    ("stream_options", r"stream_options|include_usage", "stream_options"),
    ("temperature", r"temperature", "temperature"),
    ("echo", r"reasoning_content|reasoning_details|extra_content|'reasoning'|invalid .?signature", "messages"),
    ("reasoning_effort", r"reasoning.?effort|support thinking|think(ing)?.?(value|level|budget)", "reasoning_effort"),
    ("response_format", r"response_format|json_schema|grammar", "response_format"),
    ("adaptive", r"adaptive|output_config|effort", "output_config"),
    ("output_config", r"output_config", "output_config"),
    ("thinking", r"thinking", "thinking"),
    ("top_cache_control", r"cache_control", "cache_control"),
    ("cache_control", r"cache_control", "system"),
    ("images", _unsupported("image|vision|multimodal") + "|image_url|not a multimodal", "messages"),
    ("tools", _unsupported("tool|function.call") + "|tool.choice|--jinja|support tool use", "tools"),
    ("stream", _unsupported(r"\bstream") + "|verified to stream", "stream"),
    ("system", _unsupported("system (role|message)|developer instruction|'system'"), "messages"),
    ("user", r"role 'user' after role 'tool'|roles must alternate", "messages"),
)
_OVERFLOW = re.compile(
    r"context[ _](size|length|window|limit)|max_model_len|maximum model length|(prompt|input) is too long"
    r"|maximum prompt length|input token count|too many (input )?tokens|context the overflows|reduce the length"
    r"|`inputs` tokens|model token limit|prompt token count|exceeds max length|range of input length",
    re.IGNORECASE,
)
_STATED_WINDOW = re.compile(
    r"(?:context[ _](?:size|length|window)|n_ctx|max_model_len|(?:model|prompt) length|tokens allowed)"
    r"(?: is| of| only|[ :=(])*(\d[\d,]{2,10})"
    r"|(?:> |<= |\blimit(?: of|:)? |\[1, )(\d{3,9})\b(?! \+)",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Quirks:
    refused: frozenset[str] = frozenset()
    max_output: int = 0
    window: int = 0


def is_overflow(error: ProviderError) -> bool:
    return error.status != 429 and (error.status == 413 or bool(_OVERFLOW.search(error.server_text)))


def stated_window(error: ProviderError) -> int:
    """0 if the error names none."""
    found = _STATED_WINDOW.search(error.server_text)
    return int((found[1] or found[2]).replace(",", "")) if found else 0


def adapted(quirks: Quirks, error: ProviderError, body: Json) -> Quirks | None:
    """What would make the next request differ as the error asks; None if nothing would."""
    if error.status not in (None, 400, 404, 422, 500, 501) or error.failure not in (
        ServerFailure.REFUSED,
        ServerFailure.BUSY,
    ):
        return None
    words = error.server_text
    if re.search(r"tools\W\d|function\.parameters|input_schema", words):  # One tool's schema, not tools as such.
        return None
    for name, pattern, field in _REFUSALS:
        if name not in quirks.refused and field in body and re.search(pattern, words, re.IGNORECASE):
            return replace(quirks, refused=quirks.refused | {name})
    if re.search(r"max_?(completion_|output_?)?tokens|output tokens", words, re.IGNORECASE):
        sent = body.get("max_tokens") or body.get("max_completion_tokens") or 0
        # Gemini gives the end of a range that excludes it.
        lower = [int(n) - ("exclusive" in words) for n in re.findall(r"(?<![\w.-])\d{3,7}\b", words)]
        if most := max((n for n in lower if _LEAST_OUTPUT <= n < sent), default=0):
            return replace(quirks, max_output=most)
        if "max_tokens" not in quirks.refused and "max_completion_tokens" in words:
            return replace(quirks, refused=quirks.refused | {"max_tokens"})
    return None


def recall(endpoint: Endpoint) -> Quirks:
    known = endpoint.preset.refuses if endpoint.url == endpoint.preset.url else frozenset()
    with suppress(StorageError, LookupError, TypeError, ValueError):
        entry = read_table(_FILE)["quirks"][_key(endpoint)]
        if time.time() < entry["at"] + _KEEP_SECONDS:
            return Quirks(known | frozenset(entry["refused"]), int(entry["maxOutput"]), int(entry["window"]))
    return Quirks(known)


def remember(endpoint: Endpoint, quirks: Quirks) -> None:
    entry = {"at": int(time.time()), "refused": sorted(quirks.refused), "maxOutput": quirks.max_output}
    with suppress(StorageError):
        table = read_table(_FILE)
        write_table(
            _FILE, table | {"quirks": table.get("quirks", {}) | {_key(endpoint): entry | {"window": quirks.window}}}
        )


def forget() -> None:
    with suppress(StorageError):
        if (table := read_table(_FILE)).get("quirks"):
            write_table(_FILE, table | {"quirks": {}})


def stand_in(endpoint: Endpoint) -> str:
    """The model with a larger window that was derived from this one; empty if there is none."""
    with suppress(StorageError):
        return str(read_table(_FILE).get("derived", {}).get(_key(endpoint), ""))
    return ""


def set_stand_in(endpoint: Endpoint, name: str) -> None:
    table = read_table(_FILE)
    write_table(_FILE, table | {"derived": table.get("derived", {}) | {_key(endpoint): name}})


def _key(endpoint: Endpoint) -> str:
    return f"{endpoint.label} {endpoint.model.removesuffix(':latest')}"
