"""Limits on the client's messages. The SDK reads a line of any length, and ends at one that is nested deep."""

import asyncio
import json

from lca_core.config.nesting import MAX_MESSAGE_DEPTH, is_too_deep

_MAX_LINE_BYTES = 128 * 1024 * 1024
_PARSE_ERROR = -32700


async def forward_lines(source: asyncio.StreamReader, sink: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
    """Copy lines from `source` to `sink` until `source` ends. A line past a limit gets an error instead."""
    try:
        while True:
            line = await _read_line(source)
            if line == b"":
                return
            if line is None or is_too_deep(line):
                client.write(_limit_error())
            else:
                sink.feed_data(line)
    finally:
        sink.feed_eof()


async def _read_line(source: asyncio.StreamReader) -> bytes | None:
    """Read a line, which is empty at the end of the stream. Return None for one that is too long."""
    chunks = []
    size = 0
    while True:
        chunk = await _read_chunk(source)
        size += len(chunk)
        if size <= _MAX_LINE_BYTES:
            chunks.append(chunk)
        if chunk.endswith(b"\n") or source.at_eof():
            return b"".join(chunks) if size <= _MAX_LINE_BYTES else None


async def _read_chunk(source: asyncio.StreamReader) -> bytes:
    """Read the rest of a line, or as much of it as the reader holds."""
    try:
        return await source.readuntil(b"\n")
    except asyncio.LimitOverrunError as error:
        return await source.readexactly(error.consumed)
    except asyncio.IncompleteReadError as error:
        return error.partial


def _limit_error() -> bytes:
    message = f"A message has at most {_MAX_LINE_BYTES // 2**20} MiB and {MAX_MESSAGE_DEPTH} levels of nesting."
    response = {"jsonrpc": "2.0", "id": None, "error": {"code": _PARSE_ERROR, "message": message}}
    return json.dumps(response).encode() + b"\n"
