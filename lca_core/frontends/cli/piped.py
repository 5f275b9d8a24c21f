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
_GRACE_SECONDS = 2
_NOT_IN_TEXT = re.compile("[\x01-\x06\x0e-\x1a\x1c-\x1f]")


def is_terminal() -> bool:
    return os.isatty(0)


def read(progress: Terminal, patient: bool) -> str:
    """Empty if there is none. With `patient`, input is known to be coming. Raises UsageError."""
    if not sys.stdin:
        return ""
    try:
        kind = os.fstat(0).st_mode
        if stat.S_ISCHR(kind) and not patient:
            return ""
        text = _text(data) if (data := _bytes(progress, patient)) else ""
    except OSError as error:
        if not patient:  # nohup, for one, leaves it open only for writing.
            return ""
        raise UsageError(f"Standard input cannot be read: {describe_error(error)}.") from None
    if data == b"" and not patient and stat.S_ISFIFO(kind):
        progress.line("Standard input was empty, so only the prompt is sent.", "yellow")
    return text


def attachment(text: str) -> Attachment:
    return Attachment("Standard input", text, language="diff" if text.startswith(("diff ", "--- ")) else "")


def _bytes(progress: Terminal, patient: bool) -> bytes | None:
    """None if nothing is on its way."""
    data, told = bytearray(), False
    while len(data) <= MAX_BYTES:
        if _readable(_GRACE_SECONDS):
            if not (piece := os.read(0, 1 << 16)):
                return bytes(data)
            data += piece
        # The producer may have ended just now, so the pipe is looked at once more.
        elif not (patient or data or _in_a_pipeline() or _readable(0)):
            text = f"Nothing came on standard input in {_GRACE_SECONDS} s, so only the prompt is sent."
            progress.line(f"{text} --stdin waits for it; </dev/null does not wait at all.", "yellow")
            return None
        elif not told and not is_terminal():
            progress.line("Waiting for the end of standard input…", "dim")
            told = True
    raise UsageError(
        f"Standard input is over {MAX_BYTES >> 20} MiB, so nothing was sent.",
        "Cut it down with head, tail or grep, or save it in the project for the agent to search.",
    )


def _text(data: bytes) -> str:
    text = decode_document(data)
    if "\0" in text or len(_NOT_IN_TEXT.findall(text)) > 2 + len(text) // 20:
        raise UsageError("Standard input is not text, so nothing was sent.", "For an image, use --image FILE.")
    return text


def _readable(seconds: float) -> bool:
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


def _in_a_pipeline() -> bool:
    if sys.platform == "win32":
        return False
    # An interactive shell puts a pipeline in the process group of its first command.
    with suppress(OSError):
        if os.getpgrp() not in (os.getpid(), os.getpgid(os.getppid())):
            return True
    # A script does not, but Linux tells whether the pipe is the standard output of some process.
    with suppress(OSError):
        pipe = os.readlink("/proc/self/fd/0")
        for process in filter(str.isdigit, os.listdir("/proc")) if stat.S_ISFIFO(os.fstat(0).st_mode) else ():
            with suppress(OSError):
                if os.readlink(f"/proc/{process}/fd/1") == pipe:
                    return True
    return False
