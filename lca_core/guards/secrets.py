"""Replaces secrets with placeholders for a model or a log. A secret is restored only in the file it came from."""

import hmac
import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from lca_core.config.home import private_folder, token_path
from lca_core.disk import decode_document, locked
from lca_core.guards.dotenv import env_secrets, is_env_file
from lca_core.guards.secret_patterns import find_secrets, is_secret_name
from lca_core.protocol.errors import StorageError, ToolError

PLACEHOLDER = re.compile(r"\[SECRET_[0-9a-f]{8}\]")
# What lies between a name and its value. The value may start later: a URL's password, or ${NAME:-default}.
_NAME_TO_VALUE = r"""["']?[ \t]{0,40}[=:][ \t]{0,40}["']?(?:\S{1,300}?:-?)??"""
_MIN_SECRET_LENGTH = 6
_MIN_ALPHABETIC_SECRET_LENGTH = 16
_MIN_LEARNED_LENGTH = 20
_MAX_LEARNED_VALUES = 500
_MAX_ENV_BYTES = 256 * 1024
_MAX_BUFFERED_LENGTH = 64 * 1024
_MAX_SALT_BYTES = 64


def refuse_placeholder(text: str) -> None:
    """Raise ToolError if text that is meant for a program contains a placeholder."""
    placeholder = PLACEHOLDER.search(text)
    if placeholder:
        raise ToolError(f"Refused: {placeholder[0]} stands for a secret, and works only in the file that it came from.")


class Redactor:
    def __init__(self) -> None:
        self._known_values: set[str] = set()
        """Secrets that are replaced wherever they appear."""
        self._assignment_patterns: dict[tuple[str, str], re.Pattern[str]] = {}
        """By name and value, secrets that are too ordinary to replace everywhere, such as the password `postgres`."""
        self._env_file_stamps: dict[Path, tuple[int, int]] = {}
        self._oversized_files: dict[Path, bool] = {}
        """The .env files that were too large to read, and whether the user has been warned of each."""

    def learn(self, values: Iterable[str]) -> None:
        """Add credentials from the settings. A dummy value such as `ollama` or `production` is not a secret."""
        for value in values:
            min_length = _MIN_ALPHABETIC_SECRET_LENGTH if value.isalpha() else _MIN_SECRET_LENGTH
            if len(value) >= min_length:
                self._known_values.add(value)

    def learn_environment(self, variables: Mapping[str, str]) -> None:
        """Add the secrets that no setting names: variables, and the HTTP API's token, which has no known shape."""
        self.learn(value for name, value in variables.items() if is_secret_name(name))
        with suppress(OSError):
            self.learn([decode_document(token_path().read_bytes()).strip()])

    def warm_up(self) -> None:
        """Compile the patterns that most texts call for, which are otherwise compiled at their first use."""
        is_secret_name("MY_API_KEY")
        find_secrets(f"token: key = password {'x' * 64}")

    def learn_files(self, paths: Iterable[Path]) -> None:
        """Read the .env files among `paths`, so that their values are recognised wherever they appear."""
        for path in paths:
            with suppress(OSError):
                if is_env_file(path.name) and path.is_file():
                    self._learn_env_file(path)

    def take_warnings(self) -> list[str]:
        """Return a warning for each .env file that `learn_files` has skipped since the previous call."""
        paths = [path for path, warned in tuple(self._oversized_files.items()) if not warned]
        self._oversized_files.update(dict.fromkeys(paths, True))
        return [
            f"{path} is over {_MAX_ENV_BYTES // 1024} KiB, so its values are hidden only if they look like secrets."
            for path in paths
        ]

    def redact(self, text: str, file: str = "") -> str:
        """Replace secrets with placeholders, keeping line numbers. If `text` is a whole file, `file` is its name."""
        spans = self._find_spans(text, file)
        if not spans:
            return text
        parts = []
        position = 0
        for start, end in spans:
            parts.append(text[position:start])
            parts.append(self._placeholder(text[start:end]))
            position = end
        parts.append(text[position:])
        return "".join(parts)

    def restore(self, text: str, current_text: str, file: str) -> str:
        """Put the secrets back into new `text` for a file that now holds `current_text`.

        Raises ToolError for a placeholder that came from anywhere else.
        """
        if "[SECRET_" not in text:
            return text
        secrets = [current_text[start:end] for start, end in self._find_spans(current_text, file)]
        by_placeholder = {self._placeholder(secret): secret for secret in secrets}

        def restore_one(match: re.Match[str]) -> str:
            placeholder = match[0]
            if placeholder in by_placeholder:
                return by_placeholder[placeholder]
            if placeholder in current_text:
                return placeholder
            raise ToolError(
                f"Nothing was written: {placeholder} stands for a secret that is not in {file}. A placeholder works "
                "only in the file that it came from. Read the value from there at run time, or ask the user."
            )

        return PLACEHOLDER.sub(restore_one, text)

    def _learn_env_file(self, path: Path) -> None:
        status = path.stat()
        if status.st_size > _MAX_ENV_BYTES:
            self._oversized_files.setdefault(path, False)
            return
        stamp = (status.st_mtime_ns, status.st_size)
        if self._env_file_stamps.get(path) == stamp:
            return
        data = path.read_bytes()
        # As its owner sees it, and as it looks in a command's output.
        for text in {decode_document(data), data.decode(errors="replace")}:
            self._learn_env_text(text)
        self._env_file_stamps[path] = stamp

    def _learn_env_text(self, text: str) -> None:
        for secret in env_secrets(text):
            key = (secret.name, secret.value)
            if secret.is_distinctive:
                self._known_values.add(secret.value)
            elif key not in self._assignment_patterns:
                pattern = rf"{re.escape(secret.name)}{_NAME_TO_VALUE}({re.escape(secret.value)})(?!\w|://)"
                self._assignment_patterns[key] = re.compile(pattern)

    def _find_spans(self, text: str, file: str) -> list[tuple[int, int]]:
        """Return the sorted, disjoint spans to replace, and learn the secrets that the text shows."""
        if file and is_env_file(os.path.basename(file)) and len(text) <= _MAX_ENV_BYTES:
            self._learn_env_text(text)
        spans = find_secrets(text)
        # A line of a private key, once seen, is recognised later without the lines around it.
        if spans and len(self._known_values) < _MAX_LEARNED_VALUES:
            self._known_values.update(text[start:end] for start, end in spans if end - start >= _MIN_LEARNED_LENGTH)
        spans += self._find_learned(text)
        if not spans:
            return []
        return _merge_outside_placeholders(spans, text)

    def _find_learned(self, text: str) -> Iterator[tuple[int, int]]:
        # Both collections are copied, because another thread may add to them.
        for value in tuple(self._known_values):
            start = text.find(value)
            while start >= 0:
                end = start + len(value)
                yield start, end
                start = text.find(value, end)
        for (name, _), pattern in tuple(self._assignment_patterns.items()):
            if name in text:
                for match in pattern.finditer(text):
                    yield match.span(1)

    def _placeholder(self, value: str) -> str:
        digest = hmac.digest(self._salt, value.encode(errors="replace"), "sha256")
        return f"[SECRET_{digest.hex()[:8]}]"

    @cached_property
    def _salt(self) -> bytes:
        """The user's salt. With it, a placeholder is the same in every chat but cannot be used to guess a password."""
        new_salt = os.urandom(16).hex().encode()
        with suppress(OSError, StorageError), locked(private_folder() / "placeholder.salt") as descriptor:
            os.lseek(descriptor, 0, os.SEEK_SET)
            saved_salt = os.read(descriptor, _MAX_SALT_BYTES)
            if saved_salt:
                return saved_salt
            os.write(descriptor, new_salt)
        return new_salt


def _merge_outside_placeholders(spans: list[tuple[int, int]], text: str) -> list[tuple[int, int]]:
    """Merge overlapping spans, and drop those that lie inside a placeholder that is already in the text."""
    placeholders = [match.span() for match in PLACEHOLDER.finditer(text)]
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            last_start, last_end = merged[-1]
            merged[-1] = (last_start, max(end, last_end))
            continue
        preceding = bisect_left(placeholders, (start + 1,)) - 1  # The last one that begins at or before `start`.
        is_inside_placeholder = preceding >= 0 and end <= placeholders[preceding][1]
        if not is_inside_placeholder:
            merged.append((start, end))
    return merged


class StreamRedactor:
    """Redacts output that arrives in pieces. It buffers an unfinished line, and an unfinished private key."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._buffer = ""

    def feed(self, text: str) -> str:
        """Add a piece, and return the redacted text that is ready to show."""
        text = self._buffer + text
        cut = _find_safe_cut(text)
        self._buffer = text[cut:]
        return self._redactor.redact(text[:cut])

    def finish(self) -> str:
        """Return the rest of the text, redacted."""
        text = self._buffer
        self._buffer = ""
        return self._redactor.redact(text)


def _find_safe_cut(text: str) -> int:
    """Return a position before which the text can be redacted without splitting a secret."""
    cut = text.rfind("\n") + 1
    key_start = text.rfind("-----BEGIN", 0, cut)
    if key_start > text.rfind("-----END", 0, cut):
        cut = text.rfind("\n", 0, key_start) + 1
    if len(text) - cut <= _MAX_BUFFERED_LENGTH:
        return cut
    # That is too much to buffer, so cut after the last separator, or else at the end.
    search_start = len(text) - _MAX_BUFFERED_LENGTH // 2
    last_separator = max(text.rfind(separator, search_start) for separator in '\n ,"')
    return last_separator + 1 if last_separator >= 0 else len(text)
