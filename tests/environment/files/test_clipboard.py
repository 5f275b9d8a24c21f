"""The clipboard's image, from stand-ins that answer as the real programs do."""

import base64
import shutil

import pytest

from lca_core.environment.files import clipboard, images
from lca_core.protocol.errors import UsageError

PNG = b"\x89PNG\r\n\x1a\n\0\xff"
JPEG = b"\xff\xd8\xff\xe0\0"
PRINT = f'exec {shutil.which("cat")} "$0.output"'
NO_TARGET = 'echo "Error: target image/png not available" >&2; exit 1'
NO_DISPLAY = 'echo "Error: Cannot open display" >&2; exit 1'


@pytest.fixture
def install(tmp_path):
    def write_program(name, script=PRINT, output=b"", folder="bin"):
        path = tmp_path / folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        path.with_name(f"{name}.output").write_bytes(output)

    return write_program


@pytest.fixture
def paste(tmp_path):
    root = tmp_path / "project"
    root.mkdir()
    return lambda **variables: clipboard.read_image(root, {"PATH": f"{root}:{tmp_path}/bin", **variables})


@pytest.mark.parametrize(
    ("name", "output"),
    [
        ("wl-paste", PNG),
        ("xclip", PNG),
        ("pngpaste", PNG),
        ("osascript", f"«data PNGf{PNG.hex().upper()}»\n".encode()),
        ("powershell.exe", base64.b64encode(PNG) + b"\r\n"),
    ],
)
async def test_each_program(install, paste, name, output):
    install(name, output=output)
    assert await paste() == PNG


async def test_a_clipboard_that_offers_only_a_jpeg(install, paste):
    install("xclip", f'case "$*" in *image/jpeg) {PRINT};; esac; {NO_TARGET}', JPEG)
    assert await paste() == JPEG


async def test_the_program_of_the_display_in_use_comes_first(install, paste):
    install("wl-paste", output=JPEG)
    install("xclip", output=PNG)
    assert await paste(DISPLAY="none") == PNG
    assert await paste(DISPLAY="none", WAYLAND_DISPLAY="none") == JPEG


async def test_powershell_is_asked_when_wayland_has_no_usable_image(install, paste):
    install("wl-paste", 'echo "No suitable type of content copied" >&2; exit 1')
    install("powershell.exe", output=base64.b64encode(PNG))
    assert await paste(WAYLAND_DISPLAY="none") == PNG


@pytest.mark.parametrize(
    ("script", "output", "problem"),
    [
        (NO_TARGET, b"", "clipboard has no image"),
        (PRINT, b"only text", "clipboard has no image"),
        (NO_DISPLAY, b"", "xclip failed: Error: Cannot open display"),
        (PRINT, PNG + bytes(images.MAX_BYTES), "has over 3.75 MiB"),
        (PRINT, PNG + bytes(5 * images.MAX_BYTES), "has over 3.75 MiB"),
    ],
    ids=["empty", "text", "no display", "large", "more than is read"],
)
async def test_a_failure_names_its_cause(install, paste, script, output, problem):
    install("xclip", script, output)
    with pytest.raises(UsageError, match=problem):
        await paste()


async def test_a_program_of_the_project_does_not_count_as_installed(install, paste):
    install("xclip", output=PNG, folder="project")
    with pytest.raises(UsageError, match="No program"):
        await paste()
