"""The failures that LCA expects. Each names its cause, and the next step where there is one."""

import errno
from typing import Literal

Trouble = Literal["refused", "busy", "loading", "dropped", "down", "silent", "no_such_path"]


class LcaError(Exception):
    """A failure that is shown to a person, or to the model, without a traceback."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".strip()


class UsageError(LcaError):
    """The request itself is wrong: an unknown session, mode or skill."""


class SettingsError(UsageError):
    """The settings are broken or incomplete."""


class NotConfiguredError(SettingsError):
    """No server has been chosen yet."""


class StorageError(LcaError):
    """Something under the LCA folder cannot be read or written, or a disk is full. It ends the turn."""


class ProviderError(LcaError):
    """The model's server failed, or could not be reached."""

    def __init__(
        self, message: str, hint: str = "", status: int | None = None, trouble: Trouble = "refused", wait: float = 0
    ) -> None:
        super().__init__(message, hint)
        self.status = status
        self.trouble = trouble
        self.wait = wait
        """Seconds after which the server asked to be tried again."""


class ContextError(ProviderError):
    """The request does not fit in the model's context window."""


class ToolError(LcaError):
    """A tool call cannot be carried out. The words are for the model, so that it can correct itself."""


class WrongPathError(ToolError):
    """A path leads to nothing in the project."""


def describe_error(error: BaseException) -> str:
    """The system's own words for a failure, without Python's decoration."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def is_disk_full(error: BaseException) -> bool:
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)


def storage_hint(error: BaseException) -> str:
    """The next step after a failure under the LCA folder, or on any full disk."""
    if is_disk_full(error):
        return "Free some space on that disk, and try again."
    if getattr(error, "errno", None) in (errno.EROFS, errno.EACCES, errno.EPERM):
        return "Make it writable, or set LCA_HOME to a folder that is."
    return "Check the disk and its permissions."


def write_failure(why: str, error: OSError) -> LcaError:
    """In the project. A full disk is for a person: the model would retry, or look for something to delete."""
    return StorageError(why, storage_hint(error)) if is_disk_full(error) else ToolError(why)
