"""What a client sends, in LCA's terms: a prompt's blocks, and its MCP servers."""

import base64
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema

from lca_core.commands.dispatch import COMMANDS
from lca_core.commands.paths import check_not_hidden
from lca_core.commands.references.syntax import as_argument
from lca_core.environment.files import images
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.text import decode
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Attachment, Image, Json

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
Server = schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio

_LINE_RANGE = re.compile(r"L(?P<first>\d+)(?:[:-]L?(?P<last>\d+))?")
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_MAX_TITLE_LENGTH = 200


class _ResourceName(NamedTuple):
    path: str
    """Empty unless the resource is a file."""
    title: str
    """For a file, its path in the project and its lines. Else the URI."""

    @property
    def is_image(self) -> bool:
        return Path(self.path).suffix.lower() in _IMAGE_SUFFIXES


def to_message(blocks: Sequence[Block], guard: PathGuard) -> tuple[str, list[Attachment | Image]]:
    """Return a prompt's text and what is attached to it. Raises UsageError.

    A resource's own text is attached, so it is never searched for references.
    """
    text = ""
    supplied: list[Attachment | Image] = []
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                text = _join(text, block.text)
            case (
                schema.ResourceContentBlock(uri=uri)
                | schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(uri=uri))
            ) if _is_command_that_takes_path(text):
                # A file that was picked from the client's menu is the command's argument.
                text = _join(text, _parse_uri(uri, guard.root).title)
            case schema.ResourceContentBlock(uri=uri):
                name = _parse_uri(uri, guard.root)
                if name.is_image:
                    supplied.append(images.load(guard, name.path))
                else:
                    text = _join(text, _as_reference(name, guard.root))
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(uri=uri, text=content)):
                name = _parse_uri(uri, guard.root)
                supplied.append(_as_attachment(name.path, name.title, content))
                if text:
                    text = _join(text, f"`{name.title}`")
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents(uri=uri, blob=data)):
                supplied.append(_decode_blob(uri, data, guard))
            case schema.ImageContentBlock(uri=source, data=data):
                supplied.append(_decode_blob(source or "image", data, guard))
            case _:
                raise UsageError("LCA takes no audio, so nothing was sent.")
    if supplied and not text.strip():
        text = "See what is attached."
    return text, supplied


def to_mcp_settings(servers: Sequence[Server] | None) -> Json:
    """Return the client's MCP servers in the shape of `mcpServers`."""
    settings: Json = {}
    for server in servers or ():
        if isinstance(server, schema.McpServerStdio):
            env = {variable.name: variable.value for variable in server.env}
            settings[server.name] = {"command": server.command, "args": server.args, "env": env}
        elif isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
            headers = {header.name: header.value for header in server.headers}
            settings[server.name] = {"type": server.type, "url": server.url, "headers": headers}
    return settings


def _join(text: str, addition: str) -> str:
    """Append to a text, with a space where two words would else run together."""
    ends_in_word = text[-1:].strip()
    begins_with_word = addition[:1].strip() and addition[0] not in ",.;:?!)"
    return f"{text} {addition}" if ends_in_word and begins_with_word else text + addition


def _parse_uri(uri: str, root: Path) -> _ResourceName:
    try:
        parts = urlsplit(uri)
        if parts.scheme != "file":
            return _ResourceName("", uri)
        path = os.path.realpath(url2pathname(parts.path))
    except ValueError:
        return _ResourceName("", uri)
    title = path.removeprefix(os.path.join(root, ""))
    lines = _LINE_RANGE.fullmatch(parts.fragment)
    if lines:
        title += f":{lines['first']}-{lines['last'] or lines['first']}"
    return _ResourceName(path, title)


def _is_command_that_takes_path(text: str) -> bool:
    """Tell whether the text is only the name of a command like `/read`."""
    text = text.strip()
    if not text.startswith("/"):
        return False
    command = COMMANDS.get(text[1:].casefold())
    return command is not None and command.takes_path


def _as_reference(name: _ResourceName, root: Path) -> str:
    if not name.path or not Path(name.path).is_relative_to(root):
        return f"`{name.title}`"
    kind = "Folders" if os.path.isdir(name.path) else "Files"
    return f"@{kind}({as_argument(name.title)})"


def _as_attachment(path: str, title: str, text: str) -> Attachment:
    return Attachment(title, text, language=Path(path).suffix[1:], path=path)


def _decode_blob(uri: str, encoded: str, guard: PathGuard) -> Attachment | Image:
    name = _parse_uri(uri, guard.root)
    title = name.title[:_MAX_TITLE_LENGTH]
    if name.path:
        check_not_hidden(guard, Path(name.path), title)
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        raise UsageError(f"{title} is not valid base64, so nothing was sent.") from None
    if name.path and not name.is_image:
        file = decode(data)
        if file:
            return _as_attachment(name.path, title, file.plain)
    return images.from_bytes(title, data)
