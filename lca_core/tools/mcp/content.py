"""What a server answers, as text."""

import json

from lca_core.protocol.messages import Json
from lca_core.protocol.text import fix_surrogates

_MOST_CHARACTERS = 1_000_000


def of_call(result: Json) -> str:
    blocks = result.get("content", [])
    parts = [_block(block) for block in blocks]
    # A server that gives both is meant to repeat the structure in its text.
    if "structuredContent" in result and not any(block.get("text") for block in blocks):
        parts.append(json.dumps(result["structuredContent"], ensure_ascii=False))
    return _joined(parts)


def of_resource(result: Json) -> str:
    contents = result["contents"]
    return _joined([_resource(content, named=len(contents) > 1) for content in contents])


def of_prompt(result: Json) -> str:
    """One message. A prompt that holds a dialogue has its speakers named."""
    messages = result["messages"]
    dialogue = any(message["role"] != "user" for message in messages)
    return _joined([f"{message['role'].title()}: " * dialogue + _block(message["content"]) for message in messages])


def _block(block: Json) -> str:
    match block["type"]:
        case "text":
            return str(block["text"])
        case "resource":
            return _resource(block["resource"], named=True)
        case "resource_link":
            return f"[The resource {block['uri']}: {block.get('description') or block['name']}]"
        case kind:
            return _binary(kind.title(), block.get("mimeType"), block.get("data", ""))


def _resource(content: Json, named: bool) -> str:
    if "text" not in content:
        return _binary(f"The resource {content['uri']}", content.get("mimeType"), content.get("blob", ""))
    return f"[The resource {content['uri']}]\n" * named + str(content["text"])


def _binary(what: str, mime_type: str | None, base64: str) -> str:
    size = len(base64.rstrip("=")) * 3 // 4
    return f"[{what}: {size:,} bytes of {mime_type or 'binary data'}, which cannot be shown as text]"


def _joined(parts: list[str]) -> str:
    text = "\n\n".join(filter(None, parts))
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[:_MOST_CHARACTERS]}\n[... {len(text) - _MOST_CHARACTERS:,} more characters were dropped]"
    return fix_surrogates(text)
