"""A server's failure, in its own words and with the next step."""

import os
import re
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from lca_core.config.endpoint import Endpoint
from lca_core.config.nesting import TooDeepError, load_json
from lca_core.protocol.errors import ProviderError, Trouble, describe_error
from lca_core.protocol.messages import Json

_LONGEST = 1_000
_NO_MODEL = r"model.*(not found|not exist|unknown)|(unknown|no such|invalid) model|^model: "
RESEND = "Send a message to try again."
_BY_WORDS = (
    (r"(not|n't) support.*tool|tool.*not support|tool.choice", 'Set "toolCallStyle" to "prompt" for this model.'),
    (r"max_?(completion_)?tokens", 'Check "maxTokens" in the settings.'),
    (r"context (size|length|window)|too long", "Start a new chat, or give the model a larger context window."),
    (_NO_MODEL, 'Check "{model}" in the settings. `lca models` and :Lca models list what the server has.'),
    (r"api.?key", 'Check "{key}" in the settings, or run `lca key set {name}`.'),
)
# LM Studio says the last of these with status 200.
_NO_PATH = re.compile(r"unexpected endpoint", re.IGNORECASE)
_BUSY = re.compile(r"overloaded|rate.?limit|temporar|unavailable|try again|internal (server )?error|timed out", re.I)
_NO_CREDIT = re.compile(r"insufficient.quota|billing details|credit balance", re.IGNORECASE)
_PASSING = (408, 425, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529)
_BY_TYPE = {"overloaded_error": 529, "rate_limit_error": 429, "api_error": 500, "server_error": 500}
_BY_STATUS = {
    401: 'Check "{key}" in the settings, or run `lca key set {name}`.',
    403: 'Check "{key}" in the settings, and that it may use this model.',
    404: 'Check "{url}" and "{model}" in the settings.',
    429: "The server is limiting requests. Wait a moment, then send a message to go on.",
}


def words_of(body: Any) -> str:
    """The message in an error body of any common shape."""
    if isinstance(body, bytes):
        try:
            body = load_json(body)
        except ValueError:
            body = re.sub(r"<[^<>]*>", " ", body[: 20 * _LONGEST].decode(errors="replace"))
    while True:
        if isinstance(body, list) and body:
            body = body[0]
        elif isinstance(body, dict) and (key := next((k for k in ("error", "message", "detail") if body.get(k)), "")):
            body = body["message"] if isinstance(body.get("message"), str) else body[key]
        else:
            return " ".join(str(body).split())[:_LONGEST]


def refused(
    endpoint: Endpoint, status: int | None, words: str, headers: Mapping[str, str] | None = None
) -> ProviderError:
    """Without headers it is an error inside a reply that began well."""
    hint = next((hint for pattern, hint in _BY_WORDS if re.search(pattern, words, re.IGNORECASE)), "")
    if status and 300 <= status < 400:
        hint = 'LCA follows no redirect. If you trust the new address, put it in "{url}".'
    hint = hint or _BY_STATUS.get(status or 0, f"{RESEND} The log has the request.")
    what = "reported an error" if headers is None else f"answered {status}"
    message = f"{endpoint.label} {what}: {words or '(no message)'}" + "." * words[-1:].isalnum()
    return ProviderError(message, _named(hint, endpoint), status, _trouble(status, words), _retry_after(headers or {}))


def reported(endpoint: Endpoint, payload: Json) -> ProviderError:
    """An error inside a 200."""
    inner = payload["error"] if isinstance(payload.get("error"), dict) else payload
    code = str(inner.get("code") or inner.get("status"))
    status = int(code) if re.fullmatch(r"[45]\d\d", code) else _BY_TYPE.get(str(inner.get("type")))
    return refused(endpoint, status, words_of(payload))


def _trouble(status: int | None, words: str) -> Trouble:
    if _NO_PATH.search(words) or (status in (404, 405) and not re.search(_NO_MODEL + "|tool", words, re.IGNORECASE)):
        return "no_such_path"
    if status == 503 and "loading" in words.lower():
        return "loading"
    passing = status in _PASSING if status else _BUSY.search(words)
    return "busy" if passing and not _NO_CREDIT.search(words) else "refused"


def _retry_after(headers: Mapping[str, str]) -> float:
    """In seconds. The header holds those, or a date."""
    for name, unit in ("retry-after-ms", 0.001), ("retry-after", 1):
        if re.fullmatch(r"\d{1,9}(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    if value:
        from email.utils import parsedate_to_datetime

        with suppress(ValueError, OverflowError):
            return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    return 0


def unreachable(endpoint: Endpoint, error: BaseException, answered: bool) -> ProviderError:
    while deeper := error.__cause__ or (
        error.exceptions[0] if isinstance(error, ExceptionGroup) else error.__context__
    ):
        if not isinstance(deeper, Exception) or isinstance(deeper, TimeoutError | StopAsyncIteration):
            break
        error = deeper
    number = error.errno if isinstance(error, ConnectionError) else None
    why = (os.strerror(number) if number else describe_error(error)).rstrip(".")
    if answered:
        return dropped(endpoint, why)
    hint = 'Is the server running? Check "{url}" in the settings.'
    trouble: Trouble = (
        "down" if isinstance(error, OSError) and not isinstance(error, ConnectionResetError) else "dropped"
    )
    if isinstance(error, ssl.SSLError):
        trouble = "refused"
        hint = "Check whether the address should be http or https. SSL_CERT_FILE names a private certificate authority."
    return ProviderError(f"Cannot reach {endpoint.label}: {why}.", _named(hint, endpoint), trouble=trouble)


def dropped(endpoint: Endpoint, why: str = "it ended early") -> ProviderError:
    return ProviderError(f"The reply from {endpoint.label} broke off: {why}.", RESEND, trouble="dropped")


def silent(endpoint: Endpoint, seconds: float) -> ProviderError:
    return ProviderError(
        f"{endpoint.label} timed out: it sent nothing for {seconds:g} seconds.",
        'Check the server, or raise "timeout" in the settings.',
        trouble="silent",
    )


def dripping(endpoint: Endpoint, seconds: float) -> ProviderError:
    return ProviderError(
        f"{endpoint.label} timed out: it kept the line open for {seconds:g} seconds, and added nothing to its reply.",
        'Check the server, or raise "timeout" in the settings.',
        trouble="silent",
    )


def endless(endpoint: Endpoint, limit: str) -> ProviderError:
    """It is not tried again, which would most likely cost as much for the same."""
    return ProviderError(
        f"The reply from {endpoint.label} does not end: it was stopped at the limit of {limit}.",
        f'Check the server, and that it heeds "maxTokens". {RESEND}',
    )


def unreadable(endpoint: Endpoint, sample: bytes, error: Exception | None = None) -> ProviderError:
    if isinstance(error, TooDeepError):
        return ProviderError(f"The reply from {endpoint.label} is refused: {error}.", RESEND)
    return ProviderError(
        f"{endpoint.label} sent something that is no {endpoint.wire} reply: {sample[:200].decode(errors='replace')!r}.",
        _named('Check "provider" and "{url}" in the settings.', endpoint),
    )


def _named(hint: str, endpoint: Endpoint) -> str:
    if endpoint.managed and "{" in hint:
        return "`lca local --status` shows the server's state."
    url, key, model = map(endpoint.setting, ("baseUrl", "apiKey", "model"))
    return hint.format(url=url, key=key, model=model, name=endpoint.name)
