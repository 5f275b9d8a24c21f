"""What a client sends, in LCA's terms: a prompt's blocks, and its MCP servers."""

import base64
import os
import re
from collections.abc import Sequence
from pathlib import Path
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

_LINES = re.compile(r"L(\d+)(?:[:-]L?(\d+))?")
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_LONGEST_NAME = 200


def message(blocks: Sequence[Block], guard: PathGuard) -> tuple[str, list[Attachment | Image]]:
    """A resource's own text is never searched for references. Raises UsageError."""
    text, supplied = "", list[Attachment | Image]()
    for block in blocks:
        word = ""
        match block:
            case schema.TextContentBlock():
                word = block.text
            case (
                schema.ResourceContentBlock(uri=uri)
                | schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(uri=uri))
            ) if _wants_a_path(text):
                word = _place(uri, guard.root)[1]
            case schema.ResourceContentBlock(uri=uri):
                path, title = _place(uri, guard.root)
                if Path(path).suffix.lower() in _PICTURES:
                    supplied.append(images.load(guard, path))
                else:
                    word = _reference(path, title, guard.root)
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(uri=uri, text=content)):
                path, title = _place(uri, guard.root)
                supplied.append(Attachment(title, content, language=Path(path).suffix[1:], path=path))
                word = f"`{title}`" * bool(text)
            case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents(uri=uri, blob=data)):
                supplied.append(_decoded(uri, data, guard))
            case schema.ImageContentBlock(uri=source, data=data):
                supplied.append(_decoded(source or "image", data, guard))
            case _:
                raise UsageError("LCA takes no audio, so nothing was sent.")
        text += " " * (bool(text[-1:].strip()) and bool(word[:1].strip()) and word[0] not in ",.;:?!)") + word
    return text if text.strip() or not supplied else "See what is attached.", supplied


def servers(given: Sequence[Server] | None) -> Json:
    """In the shape of `mcpServers`."""
    found: Json = {}
    for server in given or ():
        if isinstance(server, schema.McpServerStdio):
            env = {each.name: each.value for each in server.env}
            found[server.name] = {"command": server.command, "args": server.args, "env": env}
        elif isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
            headers = {each.name: each.value for each in server.headers}
            found[server.name] = {"type": server.type, "url": server.url, "headers": headers}
    return found


def _place(uri: str, root: Path) -> tuple[str, str]:
    """The path if it is a file's, and a title with its lines."""
    try:
        parts = urlsplit(uri)
        path = os.path.realpath(url2pathname(parts.path)) if parts.scheme == "file" else ""
    except ValueError:
        return "", uri
    lines = _LINES.fullmatch(parts.fragment)
    span = f":{lines[1]}-{lines[2] or lines[1]}" if lines else ""
    return path, path.removeprefix(os.path.join(root, "")) + span if path else uri


def _wants_a_path(text: str) -> bool:
    """After `/read` and the like, a file that was picked from the client's menu is the argument."""
    command = COMMANDS.get(text.strip()[1:].casefold()) if text.lstrip().startswith("/") else None
    return bool(command and command.takes_path)


def _reference(path: str, title: str, root: Path) -> str:
    if not (path and Path(path).is_relative_to(root)):
        return f"`{title}`"
    return f"@{'Folders' if os.path.isdir(path) else 'Files'}({as_argument(title)})"


def _decoded(uri: str, encoded: str, guard: PathGuard) -> Attachment | Image:
    path, title = _place(uri, guard.root)
    title = title[:_LONGEST_NAME]
    if path:
        check_not_hidden(guard, Path(path), title)
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        raise UsageError(f"{title} is not valid base64, so nothing was sent.") from None
    if path and Path(path).suffix.lower() not in _PICTURES and (file := decode(data)):
        return Attachment(title, file.plain, language=Path(path).suffix[1:], path=path)
    return images.from_bytes(title, data)
