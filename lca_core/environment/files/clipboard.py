"""Reading an image from the system's clipboard, with the programs that the user has. None of them writes a file."""

import asyncio
import base64
import re
import shutil
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lca_core.environment.files import images
from lca_core.environment.files.programs import OutputTooLongError, Program, program_variables
from lca_core.protocol.errors import UsageError

_NAME = "The clipboard's image"
_FILE_HINT = "A file can be attached with :Lca image."
_TIMEOUT_SECONDS = 10
_MEDIA_TYPES = ("image/png", "image/jpeg", "image/webp", "image/gif")
_NOT_OFFERED = re.compile(r"target \S+ not available|Nothing is copied|No selection|No suitable type|not available as")
"""xclip and wl-paste exit with the same status for an empty clipboard as for a missing display."""
_APPLESCRIPT = "try\nthe clipboard as «class PNGf»\nend try"
_POWERSHELL_SCRIPT = (
    "Add-Type -AssemblyName System.Windows.Forms, System.Drawing; "
    "$image = [Windows.Forms.Clipboard]::GetImage(); "
    "if ($image) { $png = New-Object IO.MemoryStream; $image.Save($png, [Drawing.Imaging.ImageFormat]::Png); "
    "[Console]::Out.Write([Convert]::ToBase64String($png.ToArray())) }"
)


@dataclass(frozen=True, slots=True)
class _Reader:
    program: str
    read: Callable[[Program], Awaitable[bytes]]
    """Returns no image if the clipboard has none. Raises UsageError if the program fails."""
    display_variable: str = ""
    """Without it the program is unlikely to work, and is tried last."""


async def read_image(root: Path, variables: Mapping[str, str]) -> bytes:
    """Return the clipboard's image, of a size and a format that a message can have. Raises UsageError."""
    env = await asyncio.to_thread(program_variables, root, variables)
    readers = await asyncio.to_thread(_installed_readers, env)
    if not readers:
        raise UsageError(
            "No program that can read an image from the clipboard is installed.",
            "Install wl-clipboard (wl-paste) for Wayland, or xclip for X11. On WSL, put powershell.exe on the PATH.",
        )
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            data = await _read_with_any(readers, root, env)
    except TimeoutError:
        raise UsageError(f"The clipboard did not answer in {_TIMEOUT_SECONDS} s.", "Copy the image again.") from None
    if len(data) > images.MAX_BYTES:
        raise images.too_large(_NAME)
    return data


def _installed_readers(env: Mapping[str, str]) -> list[_Reader]:
    installed = [reader for reader in _READERS if shutil.which(reader.program, path=env["PATH"])]
    return sorted(installed, key=lambda reader: bool(reader.display_variable) and not env.get(reader.display_variable))


async def _read_with_any(readers: list[_Reader], root: Path, env: dict[str, str]) -> bytes:
    """Try each, since one may see no image where another does: under WSL, only PowerShell gets it as a PNG."""
    failures = []
    for reader in readers:
        try:
            data = await reader.read(Program(reader.program, root, env))
        except OutputTooLongError:
            raise images.too_large(_NAME) from None
        except UsageError as error:
            failures.append(error)
            continue
        if images.format_of(data):
            return data
    if len(failures) == len(readers):
        raise UsageError(f"There is no image to paste, because {failures[0].message}", _FILE_HINT)
    raise UsageError("The clipboard has no image in PNG, JPEG, GIF or WebP format.", _FILE_HINT)


async def _read_by_media_type(program: Program, *arguments: str) -> bytes:
    """Ask for each format that models take. The media type is added as the last argument."""
    for media_type in _MEDIA_TYPES:
        try:
            data = await program.run(*arguments, media_type)
        except UsageError as error:
            if _NOT_OFFERED.search(error.message):
                continue
            raise
        # Some owners of a clipboard answer with their text, whichever type is asked for.
        if images.format_of(data):
            return data
    return b""


async def _read_wayland(program: Program) -> bytes:
    return await _read_by_media_type(program, "--no-newline", "--type")


async def _read_x11(program: Program) -> bytes:
    return await _read_by_media_type(program, "-selection", "clipboard", "-o", "-t")


async def _read_pngpaste(program: Program) -> bytes:
    return await program.run("-", statuses=(0, 1))


async def _read_applescript(program: Program) -> bytes:
    printed = re.search(rb"data PNGf((?:[0-9A-Fa-f]{2})++)", await program.run("-e", _APPLESCRIPT))
    return bytes.fromhex(printed[1].decode()) if printed else b""


async def _read_powershell(program: Program) -> bytes:
    printed = await program.run("-NoProfile", "-NonInteractive", "-Sta", "-Command", _POWERSHELL_SCRIPT)
    with suppress(ValueError):
        return base64.b64decode(printed)
    raise UsageError(f"{program.name} printed something that is not an image.")


_READERS = (
    _Reader("pngpaste", _read_pngpaste),
    _Reader("osascript", _read_applescript),
    _Reader("wl-paste", _read_wayland, "WAYLAND_DISPLAY"),
    _Reader("xclip", _read_x11, "DISPLAY"),
    _Reader("powershell.exe", _read_powershell),
)
