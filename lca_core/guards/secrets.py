"""Secrets become placeholders on their way to a model or a log, and become themselves again only in their own file."""

import hmac
import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from lca_core.config.home import private_folder, token_path
from lca_core.disk import decode_document, locked
from lca_core.guards.dotenv import env_secrets, is_env_file
from lca_core.guards.secret_patterns import find_secrets, is_secret_name
from lca_core.protocol.errors import StorageError, ToolError

PLACEHOLDER = re.compile(r"\[SECRET_[0-9a-f]{8}\]")
# The value may lie further in: a URL's password, or the default in ${NAME:-default}.
_ASSIGNED = r"""["']?[ \t]{0,40}[=:][ \t]{0,40}["']?(?:\S{1,300}?:-?)??"""
_SHORTEST = 6
_SHORTEST_LEARNED = 20
_MOST_LEARNED = 500
_MAX_ENV_BYTES = 256 * 1024
_LONGEST_HELD = 64 * 1024


def refuse_placeholder(text: str) -> None:
    """For what a program would be given. Raises ToolError."""
    if placeholder := PLACEHOLDER.search(text):
        raise ToolError(f"Refused: {placeholder[0]} stands for a secret, and works only in the file that it came from.")


class Redactor:
    def __init__(self) -> None:
        self._everywhere: set[str] = set()
        self._after_name: dict[tuple[str, str], re.Pattern[str]] = {}
        """Values too ordinary to replace everywhere, such as a password that is `postgres`."""
        self._env_files: dict[Path, tuple[int, int]] = {}
        self._too_large: dict[Path, bool] = {}
        """The .env files that were not read, and whether the user has been told."""

    def learn(self, values: Iterable[str]) -> None:
        """Credentials from the settings. A stand-in such as `ollama` or `production` is no secret."""
        self._everywhere.update(v for v in values if len(v) >= _SHORTEST and not (v.isalpha() and len(v) < 16))

    def learn_environment(self, variables: Mapping[str, str] = os.environ) -> None:
        """The secrets that no setting names: variables, and the token of the HTTP API, which has no telling shape."""
        self.learn(value for name, value in variables.items() if is_secret_name(name))
        with suppress(OSError):
            self.learn([decode_document(token_path().read_bytes()).strip()])

    def learn_files(self, paths: Iterable[Path]) -> None:
        """Read the .env files among `paths`, so that their values are known wherever they turn up."""
        for path in paths:
            with suppress(OSError):
                if not (is_env_file(path.name) and path.is_file()):
                    continue
                if (status := path.stat()).st_size > _MAX_ENV_BYTES:
                    self._too_large.setdefault(path, False)
                elif self._env_files.get(path) != (stamp := (status.st_mtime_ns, status.st_size)):
                    # As its owner sees it, and as it looks in a command's output.
                    for text in {decode_document(data := path.read_bytes()), data.decode(errors="replace")}:
                        self._learn_env(text)
                    self._env_files[path] = stamp

    def take_warnings(self) -> list[str]:
        """One for each .env file that `learn_files` has newly had to pass over."""
        new = [path for path, told in tuple(self._too_large.items()) if not told]
        self._too_large.update(dict.fromkeys(new, True))
        return [
            f"{path} is over {_MAX_ENV_BYTES // 1024} KiB, so its values are hidden only if they look like secrets."
            for path in new
        ]

    def redact(self, text: str, file: str = "") -> str:
        """`file` is the name of the file that `text` is the whole of. Line numbers are kept."""
        if not (spans := self._spans(text, file)):
            return text
        parts, done = [], 0
        for start, end in spans:
            parts += [text[done:start], self._placeholder(text[start:end])]
            done = end
        return "".join([*parts, text[done:]])

    def restore(self, text: str, own_text: str, file: str) -> str:
        """`text` for the file that now holds `own_text`. Raises ToolError for a placeholder from anywhere else."""
        if "[SECRET_" not in text:
            return text
        values = {self._placeholder(own_text[a:b]): own_text[a:b] for a, b in self._spans(own_text, file)}

        def real(found: re.Match[str]) -> str:
            if found[0] not in values and found[0] not in own_text:
                raise ToolError(
                    f"Nothing was written: {found[0]} stands for a secret that is not in {file}. A placeholder works "
                    "only in the file that it came from. Read the value from there at run time, or ask the user."
                )
            return values.get(found[0], found[0])

        return PLACEHOLDER.sub(real, text)

    def _learn_env(self, text: str) -> None:
        for name, value, distinctive in env_secrets(text):
            if distinctive:
                self._everywhere.add(value)
            elif (name, value) not in self._after_name:
                pattern = rf"{re.escape(name)}{_ASSIGNED}({re.escape(value)})(?!\w|://)"
                self._after_name[name, value] = re.compile(pattern)

    def _spans(self, text: str, file: str) -> list[tuple[int, int]]:
        if file and is_env_file(os.path.basename(file)) and len(text) <= _MAX_ENV_BYTES:
            self._learn_env(text)
        spans = find_secrets(text)
        # A line of a private key, once seen, is recognised later without the lines around it.
        if spans and len(self._everywhere) < _MOST_LEARNED:
            self._everywhere.update(text[start:end] for start, end in spans if end - start >= _SHORTEST_LEARNED)
        for value in tuple(self._everywhere):
            at = text.find(value)
            while at >= 0:
                spans.append((at, at + len(value)))
                at = text.find(value, at + len(value))
        for (name, _), assigned in tuple(self._after_name.items()):
            if name in text:
                spans += [found.span(1) for found in assigned.finditer(text)]
        if not spans:
            return spans
        taken = [found.span() for found in PLACEHOLDER.finditer(text)]
        merged: list[tuple[int, int]] = []
        for start, end in sorted(spans):
            if merged and start < merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            elif not ((after := bisect_left(taken, (start + 1,))) and end <= taken[after - 1][1]):
                merged.append((start, end))
        return merged

    def _placeholder(self, value: str) -> str:
        return f"[SECRET_{hmac.digest(self._salt, value.encode(errors='replace'), 'sha256').hex()[:8]}]"

    @cached_property
    def _salt(self) -> bytes:
        """The user's own, so that a placeholder is the same in every chat but cannot be used to guess a password."""
        fresh = os.urandom(16).hex().encode()
        with suppress(OSError, StorageError), locked(private_folder() / "placeholder.salt") as descriptor:
            os.lseek(descriptor, 0, os.SEEK_SET)
            if saved := os.read(descriptor, 64):
                return saved
            os.write(descriptor, fresh)
        return fresh


class StreamRedactor:
    """For output that arrives in pieces: it holds back an unfinished line, and an unfinished private key."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._held = ""

    def feed(self, text: str) -> str:
        text = self._held + text
        cut = text.rfind("\n") + 1
        if (begin := text.rfind("-----BEGIN", 0, cut)) > text.rfind("-----END", 0, cut):
            cut = text.rfind("\n", 0, begin) + 1
        if len(text) - cut > _LONGEST_HELD:
            cut = max(text.rfind(mark, len(text) - _LONGEST_HELD // 2) + 1 for mark in '\n ,"') or len(text)
        self._held = text[cut:]
        return self._redactor.redact(text[:cut])

    def finish(self) -> str:
        text, self._held = self._held, ""
        return self._redactor.redact(text)
