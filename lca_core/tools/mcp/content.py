"""Turning a server's results into text and images."""

import base64
import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from lca_core.config.nesting import MAX_DEPTH, load_json
from lca_core.environment.files import images
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Image, Json
from lca_core.protocol.text import fix_surrogates

_MAX_CHARACTERS = 1_000_000


@dataclass(slots=True)
class ImageCollector:
    """Takes a result's images while the model has room for them."""

    source: str
    have_room: Callable[[Sequence[Image]], bool]
    taken: list[Image] = field(default_factory=list)

    def take(self, encoded: str) -> str:
        """Take an image in base64 if it is valid and fits. Return the words that say what became of it."""
        # Routing rules take an image's name for a path, so it has no slash and no extension.
        source = re.sub(r"[^\w-]+", " ", self.source)
        name = f"{source} image {len(self.taken) + 1}"
        try:
            data = base64.b64decode(encoded)
        except ValueError:
            return "not shown: it is not valid base64"
        try:
            image = images.from_bytes("it", data)
        except UsageError as error:
            return f"not shown: {error.message.rstrip('.')}"
        image = Image(name, image.media_type, image.data)
        if len(self.taken) == images.MAX_IMAGES or not self.have_room([*self.taken, image]):
            return "not shown: this step has too many images"
        self.taken.append(image)
        return f'attached as "{name}"'


def format_tool_result(result: Json, collector: ImageCollector, redact: Callable[[str], str]) -> str:
    blocks = result.get("content", [])
    parts = [_format_block(block, collector) for block in blocks]
    structured = result.get("structuredContent")
    if structured is not None and not _is_repeated(structured, blocks):
        parts.append(json.dumps(_prepare_structure(structured, _binary_data(blocks), redact), ensure_ascii=False))
    return _join_and_truncate(parts)


def format_resource(result: Json, collector: ImageCollector | None) -> str:
    contents = result["contents"]
    return _join_and_truncate([_format_resource_part(part, len(contents) > 1, collector) for part in contents])


def format_prompt(result: Json) -> str:
    """Join a prompt's messages into one. If they are a dialogue, name the speaker of each."""
    messages = result["messages"]
    is_dialogue = any(message["role"] != "user" for message in messages)
    parts = []
    for message in messages:
        text = _format_block(message["content"])
        parts.append(f"{message['role'].title()}: {text}" if is_dialogue else text)
    return _join_and_truncate(parts)


def _is_repeated(structured: Any, blocks: list[Json]) -> bool:
    """Tell whether a result's text already says all that its structured content does."""
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    if not texts:
        return False
    values = [_parse_if_json(text) for text in texts]
    if structured in values or structured in texts:
        return True
    # Servers wrap a value that is no object in one key. A list becomes one block for each item.
    if isinstance(structured, dict) and len(structured) == 1:
        (inner,) = structured.values()
        is_wrapper = not structured.keys().isdisjoint(("result", "content"))
        if is_wrapper and inner in (*texts, *values, texts, values, blocks):
            return True
    serialised = "".join(json.dumps(structured, ensure_ascii=False).split())
    return any(serialised in "".join(text.split()) for text in texts)


def _parse_if_json(text: str) -> Any:
    with suppress(ValueError):
        return load_json(text, MAX_DEPTH)
    return text


def _binary_data(blocks: list[Json]) -> set[str]:
    values = (block.get("data") or block.get("resource", {}).get("blob") for block in blocks)
    return {value for value in values if isinstance(value, str) and value}


def _prepare_structure(value: Any, binary_data: set[str], redact: Callable[[str], str]) -> Any:
    """Redact each string before JSON escapes it, and leave out base64 that repeats a block of the result."""
    if isinstance(value, dict):
        return {key: _prepare_structure(item, binary_data, redact) for key, item in value.items()}
    if isinstance(value, list):
        return [_prepare_structure(item, binary_data, redact) for item in value]
    if isinstance(value, str):
        return "(the binary data above)" if value in binary_data else redact(value)
    return value


def _format_block(block: Json, collector: ImageCollector | None = None) -> str:
    match block["type"]:
        case "text":
            return str(block["text"])
        case "resource":
            return _format_resource_part(block["resource"], True, collector)
        case "resource_link":
            return f"[The resource {block['uri']}: {block.get('description') or block['name']}]"
        case "image":
            return _format_binary("Image", block.get("mimeType"), block["data"], collector)
        case block_type:
            return _format_binary(block_type.title(), block.get("mimeType"), block.get("data", ""), None)


def _format_resource_part(part: Json, with_uri: bool, collector: ImageCollector | None) -> str:
    label = f"The resource {part['uri']}"
    if "text" in part:
        return f"[{label}]\n{part['text']}" if with_uri else str(part["text"])
    is_image = part.get("mimeType", "").startswith("image/")
    return _format_binary(label, part.get("mimeType"), part.get("blob", ""), collector if is_image else None)


def _format_binary(label: str, mime_type: str | None, encoded: str, collector: ImageCollector | None) -> str:
    size = len(encoded.rstrip("=")) * 3 // 4
    outcome = collector.take(encoded) if collector else "which cannot be shown as text"
    return f"[{label}: {size:,} bytes of {mime_type or 'binary data'}, {outcome}]"


def _join_and_truncate(parts: list[str]) -> str:
    text = "\n\n".join(part for part in parts if part)
    if len(text) > _MAX_CHARACTERS:
        text = f"{text[:_MAX_CHARACTERS]}\n[... {len(text) - _MAX_CHARACTERS:,} more characters were dropped]"
    return fix_surrogates(text)
