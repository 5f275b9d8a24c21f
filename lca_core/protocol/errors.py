"""The failures that LCA expects. Each names its cause, and the next step where there is one."""

import errno
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple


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

    def __init__(self, message: str, hint: str = "", *, line: int = 0) -> None:
        super().__init__(message, hint)
        self.line = line
        """The line in the file that the message names, or 0."""


class NotConfiguredError(SettingsError):
    """No server has been chosen yet."""


class StorageError(LcaError):
    """Something under the LCA folder cannot be read or written, or a disk is full. It ends the turn."""


class ServerFailure(StrEnum):
    """How a request to a model's server failed. The values are labels in the metrics."""

    REFUSED = "refused"
    """The server rejected this request, and would reject it again."""
    BUSY = "busy"
    LOADING = "loading"
    DROPPED = "dropped"
    """The connection broke before the reply was complete."""
    DOWN = "down"
    TIMED_OUT = "silent"
    NO_SUCH_PATH = "no_such_path"


class ErrorBody(NamedTuple):
    """What a server said in an error. It is not redacted: show the error's `message` instead."""

    message: str = ""
    own_words: str = ""
    """The message without what it quotes of the request or of the model's reply."""
    code: str = ""
    """In lower case, such as `unsupported_value`."""
    param: str = ""
    status: int | None = None
    """The HTTP status that it names, which counts where it came inside a reply."""
    retry_after: float = 0
    is_daily_quota: bool = False
    window: int = 0
    prompt_tokens: int = 0


class ProviderError(LcaError):
    """The model's server failed, or could not be reached."""

    def __init__(
        self,
        message: str,
        hint: str = "",
        *,
        status: int | None = None,
        failure: ServerFailure = ServerFailure.REFUSED,
        retry_after: float = 0,
        body: ErrorBody | None = None,
        suggests_resend: bool = False,
        summary: str = "",
    ) -> None:
        super().__init__(message, hint)
        self.status = status
        self.failure = failure
        self.retry_after = retry_after
        """Seconds after which the server asked to be tried again."""
        self.body = body or ErrorBody()
        self.suggests_resend = suggests_resend
        """The hint is to send another chat message. A caller outside a chat replaces it."""
        self._summary = summary
        """The start of a message that has the form `summary: cause`."""

    @property
    def message_lines(self) -> list[str]:
        """The message for a narrow window: what failed, and below it the cause."""
        prefix = f"{self._summary}: "
        if self._summary and self.message.startswith(prefix):  # Redaction may have changed the message.
            return [self._summary, self.message.removeprefix(prefix)]
        return [self.message]


class ContextError(ProviderError):
    """The request does not fit in the model's context window."""


class NoReplyError(LcaError):
    """The model's replies stayed empty."""


class ToolError(LcaError):
    """A tool call cannot be carried out. The message is for the model, so that it can correct itself."""


class WrongPathError(ToolError):
    """A path leads to nothing in the project."""

    def __init__(self, message: str, hint: str = "", nearest: Sequence[str] = ()) -> None:
        super().__init__(message, hint)
        self.nearest = nearest
        """The existing paths that are most like it."""


class UnreadFileError(ToolError):
    """An edit has failed because the model has not read the file."""


class NotAFileError(ToolError):
    """A path names a folder where a file is needed."""


class FileBusyError(ToolError):
    """A file kept changing while it was being written. The same call may work in a moment."""


def describe_error(error: BaseException) -> str:
    """Return the system's own words for a failure, without Python's decoration."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__


def is_disk_full(error: BaseException) -> bool:
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)


def storage_hint(error: BaseException) -> str:
    """Name the next step after a failure under the LCA folder, or on any full disk."""
    if is_disk_full(error):
        return "Free some space on that disk, and try again."
    if getattr(error, "errno", None) in (errno.EROFS, errno.EACCES, errno.EPERM):
        return "Make it writable, or set LCA_HOME to a folder that is."
    return "Check the disk and its permissions."


def write_failure(message: str, error: OSError) -> LcaError:
    """Choose the error for a failed write in the project.

    A full disk ends the turn, because the model would retry, or look for something to delete.
    """
    if is_disk_full(error):
        return StorageError(message, storage_hint(error))
    return ToolError(message)
