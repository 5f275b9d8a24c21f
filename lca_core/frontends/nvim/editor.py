"""The core's questions, put to Neovim."""

import codecs
from dataclasses import dataclass
from pathlib import Path

from lca_core.disk import byte_order_mark
from lca_core.frontends.nvim.channel import Channel
from lca_core.protocol.editor import Buffer, Diagnostic, Editor, Symbol
from lca_core.protocol.errors import ToolError
from lca_core.protocol.messages import Json

_ENDINGS = {"unix": "\n", "dos": "\r\n", "mac": "\r"}
# Vim's names that Python lacks, or reads with another byte order.
_CODECS = {
    "": "utf-8",
    "utf-16": "utf-16-be",
    "ucs-2": "utf-16-be",
    "ucs-2le": "utf-16-le",
    "ucs-4": "utf-32-be",
    "ucs-4le": "utf-32-le",
    "macroman": "mac-roman",
}


@dataclass(frozen=True, slots=True)
class _Format:
    """How a buffer's lines become a file's bytes."""

    codec: str
    ending: str
    marked: bool

    @classmethod
    def of(cls, found: Json) -> "_Format":
        name = found["encoding"].removeprefix("8bit-").removeprefix("2byte-")
        try:
            codec = codecs.lookup(_CODECS.get(name, name)).name
        except LookupError:
            raise ToolError(f"That file is open in the encoding {name}, which LCA does not know.") from None
        return cls(codec, _ENDINGS[found["format"]], found["bomb"] and codec.startswith("utf"))

    def encode(self, lines: list[str], final_newline: bool) -> bytes:
        text = self.ending.join(lines) + self.ending * (final_newline and lines != [""])
        try:
            return ("\ufeff" * self.marked + text).encode(self.codec, "surrogateescape")
        except UnicodeEncodeError:
            raise ToolError(f"That file has unsaved text that its encoding, {self.codec}, cannot hold.") from None

    def decode(self, data: bytes) -> tuple[list[str], bool]:
        data = data[len(byte_order_mark(data)[0]) :] if self.marked else data
        text = data.decode(self.codec, "surrogateescape" if self.codec == "utf-8" else "replace")
        ending = "\r" if self.ending == "\r" else "\n"
        text = text.replace(self.ending, ending)
        return text.removesuffix(ending).split(ending), text.endswith(ending) or not text


class NvimEditor(Editor):
    def __init__(self, channel: Channel, has_chat_window: bool) -> None:
        self.reviews_together = has_chat_window
        self.takes_messages = has_chat_window
        self._channel = channel
        self._formats: dict[Path, _Format] = {}

    async def buffer(self, path: Path) -> Buffer | None:
        if not (found := await self._channel.ask("buffer", path=str(path))):
            return None
        self._formats[path] = style = _Format.of(found)
        unsaved = style.encode(found["lines"], found["eol"]) if "lines" in found else None
        return Buffer(found["version"], unsaved, found["conflicted"])

    async def unsaved_paths(self) -> list[Path]:
        return [Path(path) for path in await self._channel.ask("unsaved_paths")]

    async def saved_paths(self, since: float) -> list[Path]:
        return [Path(path) for path in await self._channel.ask("saved_paths", since=since)]

    async def begin_write(self, path: Path, version: int, data: bytes) -> bool:
        lines, eol = self._formats[path].decode(data)
        return bool(await self._channel.ask("begin_write", path=str(path), version=version, lines=lines, eol=eol))

    async def end_write(self, path: Path, written: bool) -> None:
        await self._channel.ask("end_write", path=str(path), written=written)

    async def files_changed(self) -> None:
        self._channel.post({"kind": "question", "name": "files_changed", "params": {}})

    async def hold_files(self, paths: list[Path], held: bool) -> None:
        params = {"paths": list(map(str, paths)), "held": held}
        if held:
            await self._channel.ask("hold_files", **params)
        else:
            self._channel.post({"kind": "question", "name": "hold_files", "params": params})

    async def symbols(self, query: str, seconds: float) -> list[Symbol]:
        return [Symbol(**found) for found in await self._channel.ask("symbols", query=query, seconds=seconds)]

    async def diagnostics(self) -> list[Diagnostic] | None:
        found = await self._channel.ask("diagnostics")
        return None if found is None else [Diagnostic(**each) for each in found]

    async def errors(self, paths: list[Path], seconds: float) -> list[Diagnostic]:
        files = await self._channel.ask("diagnose", paths=list(map(str, paths)), seconds=seconds)
        return [Diagnostic(file["path"], severity="error", **each) for file in files for each in file["errors"]]

    async def release_files(self) -> None:
        self._channel.post({"kind": "question", "name": "release_diagnosed", "params": {}})

    async def terminal(self, lines: int) -> str | None:
        text: str | None = await self._channel.ask("terminal", lines=lines)
        return text

    async def help_indexes(self) -> list[Path]:
        return [Path(path) for path in await self._channel.ask("help_indexes")]
