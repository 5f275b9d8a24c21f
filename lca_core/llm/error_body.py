"""Read a server's error, in any common shape: its message, and the code, parameter and figures beside it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from lca_core.config.nesting import load_json
from lca_core.protocol.errors import ErrorBody
from lca_core.protocol.json_fields import dict_at, list_at
from lca_core.protocol.messages import Json

UNREADABLE_CALL_CODE = "tool_use_failed"
_MAX_MESSAGE_LENGTH = 1_000
_MIN_WAIT_SECONDS = 0.1
_STATUS_BY_NAME = {
    "overloaded_error": 529,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "api_error": 500,
    "server_error": 500,
    "invalid_request_error": 400,
}
# From here on, a message repeats the request or the model's reply.
_QUOTATION = re.compile(r"""raw=|at pos(ition)? \d+|last read:|['"]input['"]: |input_value=|failed_generation""")
_UNREADABLE_REPLY = re.compile(
    r"(error|failed|unable)( to)? pars(e|ing) (the )?(tool|input|model|function)|xml syntax error", re.I
)
_WAIT = re.compile(r"(?:retry|try again) (?:in|after) (?:(\d{1,4})m(?=\d))?(\d{1,6}(?:\.\d+)?) ?(ms|s)", re.IGNORECASE)
_DURATION = re.compile(r"\d{1,9}(\.\d+)?s")


def parse(body: Any, is_relayed: bool = False) -> ErrorBody:
    """Read the bytes of a body, its JSON, or plain text. Of errors that routers pass on, only one level is read."""
    layers = list(_layers(_decode(body) if isinstance(body, bytes) else body))
    objects = [layer for layer in layers if isinstance(layer, dict)]
    message = " ".join(str(layers[-1]).split())[:_MAX_MESSAGE_LENGTH]
    fields: Json = {key: value for each in objects for key, value in each.items() if value is not None}
    metadata = dict_at(fields, "metadata")
    if metadata.get("raw") and not is_relayed:
        return _relayed_error(message, metadata, fields)
    details = [detail for detail in list_at(fields, "details") if isinstance(detail, dict)]
    code = _code(fields)
    is_about_reply = code == UNREADABLE_CALL_CODE or _UNREADABLE_REPLY.search(message)
    own_words = "" if is_about_reply else _QUOTATION.split(message)[0]
    return ErrorBody(
        message,
        own_words,
        code=code,
        param=_param(fields),
        status=_status(fields),
        retry_after=_retry_delay(details) or _stated_wait(own_words),
        is_daily_quota=any("PerDay" in str(detail.get("violations")) for detail in details),
        window=_count(fields.get("n_ctx")),
        prompt_tokens=_count(fields.get("n_prompt_tokens")),
    )


def _relayed_error(message: str, metadata: Json, fields: Json) -> ErrorBody:
    """Read OpenRouter's error, whose own message says only that a provider failed."""
    raw = metadata["raw"]
    inner = parse(raw.encode(errors="replace") if isinstance(raw, str) else raw, is_relayed=True)
    provider = f" ({metadata['provider_name']})" if metadata.get("provider_name") else ""
    text = f"{message}{provider}: {inner.message}"[:_MAX_MESSAGE_LENGTH]
    return inner._replace(message=text, status=_status(fields) or inner.status)


def _decode(data: bytes) -> Any:
    try:
        return load_json(data)
    except ValueError:
        page = data[: 20 * _MAX_MESSAGE_LENGTH].decode(errors="replace")
        return re.sub(r"</?[a-zA-Z!][^<>]*>", " ", page)


def _layers(body: Any) -> Iterator[Any]:
    """Yield the body, and each part on the way to its message."""
    yield body
    while (body := _inner_part(body)) is not None:
        yield body


def _inner_part(body: Any) -> Any:
    if isinstance(body, list) and body:
        return body[0]
    if not isinstance(body, dict):
        return None
    if isinstance(body.get("message"), str) and body["message"]:
        return body["message"]
    return next((body[key] for key in ("error", "message", "detail") if body.get(key)), None)


def _code(fields: Json) -> str:
    """Return the most specific name of the error. Servers also put the status under `code`."""
    names = (fields.get(key) for key in ("code", "status", "type"))
    return next((name.lower() for name in names if isinstance(name, str) and name and not name.isdecimal()), "")


def _param(fields: Json) -> str:
    location = list_at(fields, "loc")  # As pydantic writes it, beginning with "body".
    param = fields.get("param") or ".".join(map(str, location[1:]))
    return param.removeprefix("body.") if isinstance(param, str) else ""


def _status(fields: Json) -> int | None:
    for key in ("code", "status", "type"):
        value = str(fields.get(key))
        if re.fullmatch(r"[45]\d\d", value):
            return int(value)
        if value in _STATUS_BY_NAME:
            return _STATUS_BY_NAME[value]
    return None


def _retry_delay(details: list[Json]) -> float:
    """Read Google's RetryInfo."""
    delays = (str(detail.get("retryDelay")) for detail in details)
    seconds = [float(delay.removesuffix("s")) for delay in delays if _DURATION.fullmatch(delay)]
    return max(*seconds, _MIN_WAIT_SECONDS) if seconds else 0


def _stated_wait(text: str) -> float:
    match = _WAIT.search(text)
    if not match:
        return 0
    minutes, number, unit = match.groups()
    seconds = float(number) / 1000 if unit.lower() == "ms" else float(number)
    return 60 * int(minutes or 0) + seconds


def _count(value: Any) -> int:
    with suppress(TypeError, ValueError, OverflowError):
        return max(int(value), 0)
    return 0
