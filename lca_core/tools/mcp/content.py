"""Turning a server's results into text."""

import json

from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates

_MAX_CHARACTERS = 1_000_000


def format_tool_result(result: Json) -> str:
    blocks = result.get("content", [])
    parts = [_format_block(block) for block in blocks]
    # A server that gives both is meant to repeat the structure in its text.
    if "structuredContent" in result and not any(block.get("text") for block in blocks):
        parts.append(json.dumps(result["structuredContent"], ensure_ascii=False))
    return _join_and_truncate(parts)


def format_resource(result: Json) -> str:
    contents = result["contents"]
    return _join_and_truncate([_format_resource_part(part, with_uri=len(contents) > 1) for part in contents])


def format_prompt(result: Json) -> str:
    """Join a prompt's messages into one. If they are a dialogue, name the speaker of each."""
    messages = result["messages"]
    is_dialogue = any(message["role"] != "user" for message in messages)
    parts = []
    for message in messages:
        text = _format_block(message["content"])
        parts.append(f"{message['role'].title()}: {text}" if is_dialogue else text)
    return _join_and_truncate(parts)


def _format_block(block: Json) -> str:
    match block["type"]:
        case "text":
            return str(block["text"])
        case "resource":
            return _format_resource_part(block["resource"], with_uri=True)
        case "resource_link":
            return f"[The resource {block['uri']}: {block.get('description') or block['name']}]"
        case block_type:
            return _describe_binary(block_type.title(), block.get("mimeType"), block.get("data", ""))


def _format_resource_part(part: Json, with_uri: bool) -> str:
    label = f"The resource {part['uri']}"
    if "text" not in part:
        return _describe_binary(label, part.get("mimeType"), part.get("blob", ""))
    return f"[{label}]\n{part['text']}" if with_uri else str(part["text"])


def _describe_binary(label: str, mime_type: str | None, base64: str) -> str:
    size = len(base64.rstrip("=")) * 3 // 4
    return f"[{label}: {size:,} bytes of {mime_type or 'binary data'}, which cannot be shown as text]"


def _join_and_truncate(parts: list[str]) -> str:
    text = "\n\n".join(part for part in parts if part)
    if len(text) > _MAX_CHARACTERS:
        text = f"{text[:_MAX_CHARACTERS]}\n[... {len(text) - _MAX_CHARACTERS:,} more characters were dropped]"
    return fix_surrogates(text)
