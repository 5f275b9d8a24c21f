"""Repairing a server's answers before the SDK reads them: it refuses a whole answer for one invalid part."""

from typing import Any

import mcp_types
from pydantic import TypeAdapter, ValidationError

from lca_core.protocol.json_fields import dict_at, list_at
from lca_core.protocol.messages import Json

_CONTENT_BLOCK: TypeAdapter[mcp_types.ContentBlock] = TypeAdapter(mcp_types.ContentBlock)


async def repair_answer(message: Any, send: Any) -> Any:
    """Send a request, as a middleware of the SDK's client."""
    result = await send(message)
    if message.method == "tools/list" and isinstance(result.get("tools"), list):
        named = [tool for tool in result["tools"] if isinstance(tool, dict) and isinstance(tool.get("name"), str)]
        return result | {"tools": [_repair_tool(tool) for tool in named]}
    if message.method == "tools/call" and result.get("resultType", "complete") == "complete":
        return _repair_result(result)
    return result


def _repair_tool(tool: Json) -> Json:
    """Keep only what LCA needs of it."""
    schema = dict_at(tool, "inputSchema")
    properties = dict_at(schema, "properties")
    valid_parts = {
        "type": "object",
        "properties": {name: dict_at(properties, name) for name in properties},
        "required": [name for name in list_at(schema, "required") if isinstance(name, str)],
    }
    description = str(tool.get("description") or "")
    return {"name": tool["name"], "description": description, "inputSchema": schema | valid_parts}


def _repair_result(result: Json) -> Json:
    structured = result.get("structuredContent")
    if structured is None and not isinstance(result.get("content"), list):
        return result
    repaired = result | {"content": [_repair_block(block) for block in list_at(result, "content")]}
    if structured is not None and not isinstance(structured, dict):
        repaired["structuredContent"] = {"result": structured}
    return repaired


def _repair_block(block: Any) -> Any:
    if isinstance(block, dict) and block.get("type") == "image":
        block = {"mimeType": "image/*"} | block  # Its bytes decide.
    try:
        _CONTENT_BLOCK.validate_python(block, by_name=False)
    except ValidationError:
        return {"type": "text", "text": "[A part of the result is not valid MCP, and was left out.]"}
    return block
