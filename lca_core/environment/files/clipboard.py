"""Reading an image from the system's clipboard, with the programs that the user has."""

import base64
import re
import shutil
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from lca_core.environment.files import images
from lca_core.environment.files.programs import OutputTooLongError, Program, program_variables
from lca_core.protocol.errors import UsageError

Reader = Callable[[Program], Awaitable[bytes]]
"""Returns the image, or no bytes if the clipboard has none. Raises UsageError if the program fails."""

_NAME = "The clipboard's image"
_MEDIA_TYPES = ("image/png", "image/jpeg", "image/webp", "image/gif")
_APPLESCRIPT = "try\nthe clipboard as «class PNGf»\nend try"
_POWERSHELL_SCRIPT = (
    "Add-Type -AssemblyName System.Windows.Forms, System.Drawing; "
    "$image = [Windows.Forms.Clipboard]::GetImage(); "
    "if ($image) { $png = New-Object IO.MemoryStream; $image.Save($png, [Drawing.Imaging.ImageFormat]::Png); "
    "[Console]::Out.Write([Convert]::ToBase64String($png.ToArray())) }"
)


async def read_image(root: Path, variables: Mapping[str, str]) -> bytes:
    """Return the clipboard's image, of a size and a format that a message can have. Raises UsageError."""
    env = program_variables(root, variables)
    failures = []
    has_read = False
    for name, read in _installed_readers(env).items():
        try:
            data = await read(Program(name, root, env))
        except OutputTooLongError:
            raise images.too_large(_NAME) from None
        except UsageError as error:
            failures.append(error)
            continue
        if data:
            images.from_bytes(_NAME, data)
            return data
        has_read = True
    if not has_read:
        raise failures[0]
    raise UsageError("The clipboard has no image.", "Copy one first, or attach a file with :Lca image.")


def _installed_readers(env: Mapping[str, str]) -> dict[str, Reader]:
    """Return a reader for each installed program, in the order in which to try them. Raises UsageError."""
    readers: dict[str, Reader] = {
        "wl-paste": _read_wayland,
        "xclip": _read_x11,
        "osascript": _read_applescript,
        "pngpaste": _read_pngpaste,
        "powershell.exe": _read_powershell,
    }
    installed = {name: read for name, read in readers.items() if shutil.which(name, path=env["PATH"])}
    if not installed:
        raise UsageError("No program that can read the clipboard is installed.", "Install wl-clipboard or xclip.")
    return installed


def _best_type(listing: bytes) -> str:
    offered = listing.decode(errors="replace").split()
    return next((media_type for media_type in _MEDIA_TYPES if media_type in offered), "")


async def _read_wayland(program: Program) -> bytes:
    media_type = _best_type(await program.run("--list-types"))
    return await program.run("--no-newline", "--type", media_type) if media_type else b""


async def _read_x11(program: Program) -> bytes:
    media_type = _best_type(await program.run("-selection", "clipboard", "-t", "TARGETS", "-o"))
    return await program.run("-selection", "clipboard", "-t", media_type, "-o") if media_type else b""


async def _read_applescript(program: Program) -> bytes:
    found = re.search(rb"data PNGf((?:[0-9A-Fa-f]{2})++)", await program.run("-e", _APPLESCRIPT))
    return bytes.fromhex(found[1].decode()) if found else b""


async def _read_pngpaste(program: Program) -> bytes:
    return await program.run("-", statuses=(0, 1))


async def _read_powershell(program: Program) -> bytes:
    return base64.b64decode(await program.run("-NoProfile", "-NonInteractive", "-Sta", "-Command", _POWERSHELL_SCRIPT))
