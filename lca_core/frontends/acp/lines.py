"""The client's lines, within limits. The SDK reads one of any length, and ends at one that is nested deep."""

import asyncio
import json

from lca_core.config.nesting import MAX_MESSAGE_DEPTH, is_too_deep

MAX_BYTES = 128 * 1024 * 1024
_PARSE_ERROR = -32700


async def pass_on(source: asyncio.StreamReader, sink: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
    """Until `source` ends. A line past a limit gets an error, and goes no further."""
    pieces: list[bytes] = []
    size = 0
    try:
        while piece := await _piece(source):
            size += len(piece)
            pieces += [piece] * (size <= MAX_BYTES)
            if not piece.endswith(b"\n") and not source.at_eof():
                continue
            if size > MAX_BYTES or is_too_deep(line := b"".join(pieces)):
                why = f"A message has at most {MAX_BYTES >> 20} MiB and {MAX_MESSAGE_DEPTH} levels of nesting."
                refusal = {"jsonrpc": "2.0", "id": None, "error": {"code": _PARSE_ERROR, "message": why}}
                client.write(json.dumps(refusal).encode() + b"\n")
            else:
                sink.feed_data(line)
            pieces, size = [], 0
    finally:
        sink.feed_eof()


async def _piece(source: asyncio.StreamReader) -> bytes:
    """The rest of a line, or as much of it as the reader holds."""
    try:
        return await source.readuntil(b"\n")
    except asyncio.LimitOverrunError as error:
        return await source.readexactly(error.consumed)
    except asyncio.IncompleteReadError as error:
        return error.partial
