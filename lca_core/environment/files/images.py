"""Images that the user attaches to a message, or that the model reads."""

import base64
import os
import re
from pathlib import Path

from lca_core.config.unicode_form import form_on_disk
from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import UsageError, describe_error
from lca_core.protocol.messages import Image
from lca_core.protocol.text import fix_surrogates

MAX_BYTES = 5 * 1024 * 1024 * 3 // 4
"""The lowest limit of any provider is Anthropic's: 5 MiB in base64."""
MAX_IMAGES = 8
_SIGNATURES = {"png": rb"\x89PNG\r\n", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8", "webp": rb"RIFF....WEBP"}


def check_count(count: int) -> None:
    """Raise UsageError if one message cannot have this many images."""
    if count > MAX_IMAGES:
        raise UsageError(f"A message takes at most {MAX_IMAGES} images.")


def load(guard: PathGuard, name: str) -> Image:
    """Read an image that the user named. It may be outside the project, like a screenshot. Raises UsageError."""
    try:
        path = Path(os.path.realpath(form_on_disk(guard.root / os.path.expanduser(name))))
        if guard.is_private(path):
            raise UsageError(f"{name} is hidden by the settings, or lies among credentials.")
        if path.stat().st_size > MAX_BYTES or not path.is_file():
            raise UsageError(f"{name} is not a file of at most {MAX_BYTES / 2**20:g} MiB.", "Scale it down or crop it.")
        data = path.read_bytes()
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the image {name}: {describe_error(error)}.") from None
    return from_bytes(path.name, data)


def from_bytes(name: str, data: bytes) -> Image:
    """Make an image from a file's bytes. Raises UsageError if it is too large or of an unknown format."""
    if len(data) > MAX_BYTES:
        raise too_large(name)
    image_format = format_of(data)
    if not image_format:
        raise UsageError(f"{name} is not a PNG, JPEG, GIF or WebP image.")
    return Image(fix_surrogates(name), f"image/{image_format}", base64.b64encode(data).decode())


def too_large(name: str) -> UsageError:
    return UsageError(f"{name} has over {MAX_BYTES / 2**20:g} MiB.", "Scale it down or crop it.")


def format_of(data: bytes) -> str:
    """Return the name of an image's format, or "" for anything that models do not take."""
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, data, re.DOTALL)), "")
