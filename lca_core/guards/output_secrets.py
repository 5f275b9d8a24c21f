"""Finds the secrets of a file where a command's output shows a part or an earlier version of it."""

import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from lca_core.guards.file_kinds import FileKind, Format, file_kind
from lca_core.guards.file_secrets import secrets_of_kind
from lca_core.guards.setting_syntax import find_settings
from lca_core.guards.setting_values import Secrecy, Secret, find_value_secrets

_DIFF_HEADER = r"""(?:---|\+\+\+) "?(?:[ab]/)?([^\t"]++)"""
_SEARCH_RESULT = r"(?m)^(?:[^\s:]++:)??([^\s:.]*+\.[^\s:]++):(?:\d++:)?(.++)"
_FILE_AT_REVISION = r"""(?<!\S)["']?[^\s:"']*+:([^\s:"';|&)]++)"""
_CONTEXT_LINES = 10


class OutputReader:
    """Finds secrets in versions of files that are not on disk, as diffs, searches and `git show` print them."""

    def __init__(self, secret_names: Mapping[str, Collection[str]], command: str = "") -> None:
        """`secret_names` has, by a file's base name, the settings that are known to be secret in it."""
        self._secret_names = secret_names
        self._diff_names: Collection[str] = ()
        named = map(file_kind, re.findall(_FILE_AT_REVISION, command) if "git" in command else ())
        self._shown_kinds = {kind for kind in named if kind}
        self._diff_kind: FileKind | None = None
        self._is_in_hunk = False
        # What a value means can depend on the lines above it, which may have come with the previous piece.
        self._hunk_context: deque[str] = deque(maxlen=_CONTEXT_LINES)
        self._context = ""

    def read(self, text: str) -> Iterator[Secret]:
        """Yield the secrets in the next lines of the output."""
        if self._shown_kinds:
            lines = self._context + text
            self._context = "".join(lines.splitlines(keepends=True)[-_CONTEXT_LINES:])
            for kind in self._shown_kinds:
                # The command may print other things too, which are no keys.
                yield from (secret for secret in secrets_of_kind(kind, lines) if secret.name or " " not in secret.value)
        if self._diff_kind or "+++ " in text or "--- " in text:
            yield from self._read_diffs(text)
        for result in re.finditer(_SEARCH_RESULT, text):
            found_in = file_kind(result[1])
            # A linter's message begins in the same way, so it takes a key to show that this is a setting.
            if found_in and found_in.format not in (Format.KEY, Format.TEXT):
                yield from secrets_of_kind(replace(found_in, secrecy=Secrecy.PASSWORDS), result[2])

    def _read_diffs(self, text: str) -> Iterator[Secret]:
        hunk = list(self._hunk_context)
        for line in text.removesuffix("\n").split("\n"):
            header = re.match(_DIFF_HEADER, line)
            if self._is_in_hunk and not header and line[:1] in ("+", "-", " ", "\\"):
                if not line.startswith("\\"):
                    hunk.append(line[1:])
                continue
            yield from self._read_hunk(hunk)
            hunk = []
            self._is_in_hunk = line.startswith("@@") and self._diff_kind is not None
            if header and header[1] != "/dev/null":
                self._diff_kind = file_kind(header[1])
                self._diff_names = self._secret_names.get(header[1].rpartition("/")[2], ())
        yield from self._read_hunk(hunk)
        self._hunk_context = deque(hunk, maxlen=_CONTEXT_LINES)

    def _read_hunk(self, lines: list[str]) -> Iterator[Secret]:
        if not lines or not self._diff_kind:
            return
        text = "\n".join(lines)
        yield from secrets_of_kind(self._diff_kind, text)
        # The lines that make a value secret, such as `kind: Secret`, may be far above the hunk.
        if self._diff_names and not self._diff_kind.has_secret_name:
            for name, start, end, _ in find_settings(text, self._diff_kind.format, self._diff_names.__contains__):
                yield from find_value_secrets(text, name, start, end, Secrecy.ALL_VALUES)
