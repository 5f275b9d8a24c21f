"""Standard input as a text for `lca run`.

A silent pipe is either a pipeline whose producer is slow, or one inherited from an editor, a CI job or ssh, which will
never send anything. The first is waited for as long as it takes, and the second only for a moment.
"""

import os
import re
import select
import stat
import sys
import time
from contextlib import suppress

from lca_core.disk import decode_document
from lca_core.frontends.cli.terminal import Terminal
from lca_core.protocol.errors import UsageError, describe_error
from lca_core.protocol.messages import Attachment

MAX_BYTES = 2 * 1024 * 1024
_CHUNK_BYTES = 64 * 1024
_GRACE_SECONDS = 2
_BINARY_CHARACTERS = re.compile("[\x01-\x06\x0e-\x1a\x1c-\x1f]")


def is_terminal() -> bool:
    return os.isatty(0)


def read(progress: Terminal, wait: bool) -> str:
    """Return the piped text, if there is any. With `wait`, input is known to be coming. Raises UsageError."""
    if not sys.stdin:
        return ""
    try:
        mode = os.fstat(0).st_mode
        if stat.S_ISCHR(mode) and not wait:
            return ""
        data = _read_bytes(progress, wait)
    except OSError as error:
        if not wait:  # nohup, for one, leaves it open only for writing.
            return ""
        raise UsageError(f"Standard input cannot be read: {describe_error(error)}.") from None
    if data == b"" and not wait and stat.S_ISFIFO(mode):
        progress.line("Standard input was empty, so only the prompt is sent.", "yellow")
    return _decode(data) if data else ""


def as_attachment(text: str) -> Attachment:
    return Attachment("Standard input", text, language="diff" if text.startswith(("diff ", "--- ")) else "")


def _read_bytes(progress: Terminal, wait: bool) -> bytes | None:
    """Read to the end. Return None if nothing is on its way."""
    data = bytearray()
    has_shown_waiting = False
    while len(data) <= MAX_BYTES:
        if _wait_until_readable(_GRACE_SECONDS):
            chunk = os.read(0, _CHUNK_BYTES)
            if not chunk:
                return bytes(data)
            data += chunk
        # The producer may have ended just now, so the pipe is looked at once more.
        elif not (wait or data or _is_in_pipeline() or _wait_until_readable(0)):
            text = f"Nothing came on standard input in {_GRACE_SECONDS} s, so only the prompt is sent."
            progress.line(f"{text} --stdin waits for it; </dev/null does not wait at all.", "yellow")
            return None
        elif not has_shown_waiting and not is_terminal():
            progress.line("Waiting for the end of standard input…", "dim")
            has_shown_waiting = True
    raise UsageError(
        f"Standard input is over {MAX_BYTES // 2**20} MiB, so nothing was sent.",
        "Cut it down with head, tail or grep, or save it in the project for the agent to search.",
    )


def _decode(data: bytes) -> str:
    text = decode_document(data)
    if "\0" in text or len(_BINARY_CHARACTERS.findall(text)) > 2 + len(text) // 20:
        raise UsageError("Standard input is not text, so nothing was sent.", "For an image, use --image FILE.")
    return text


def _wait_until_readable(seconds: float) -> bool:
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        deadline = time.monotonic() + seconds
        with suppress(OSError):  # It has ended, or is no pipe.
            while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))[0]:
                if time.monotonic() >= deadline:
                    return False
                time.sleep(0.02)
        return True
    return bool(select.select([0], [], [], seconds)[0])


def _is_in_pipeline() -> bool:
    if sys.platform == "win32":
        return False
    # An interactive shell puts a pipeline in the process group of its first command.
    with suppress(OSError):
        if os.getpgrp() not in (os.getpid(), os.getpgid(os.getppid())):
            return True
    # A script does not, but Linux tells whether the pipe is the standard output of some process.
    with suppress(OSError):
        if not stat.S_ISFIFO(os.fstat(0).st_mode):
            return False
        pipe = os.readlink("/proc/self/fd/0")
        for process in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError):
                if os.readlink(f"/proc/{process}/fd/1") == pipe:
                    return True
    return False
