"""Git's status and diff without hidden paths. Each side of a file is redacted whole, and only then compared."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from lca_core.commands.references.git import Repository
from lca_core.environment.files.diffs import unified
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.programs import TooLongError
from lca_core.environment.files.text import decode
from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import ToolError
from lca_core.protocol.text import fix_surrogates

_MAX_BYTES = 1024 * 1024
_MOST_FILES = 300
_ABSENT, _SUBMODULE = "000000", "160000"


@dataclass(frozen=True, slots=True)
class _Side:
    name: str
    mode: str
    blob: str
    """All zeros for the file in the work tree."""


async def status(repository: Repository, guard: PathGuard) -> list[str]:
    """The branch, then a line for each changed file."""
    output = await repository.data("status", "--porcelain", "-z", "--branch", "--no-renames", "--", ".")
    branch, *entries = os.fsdecode(output).rstrip("\0").split("\0")
    named = ((entry[:3], entry[3:].removeprefix(repository.prefix) or "./") for entry in entries)
    return [branch, *(code + name for code, name in named if not guard.is_private(guard.root / name))]


async def diff(guard: PathGuard, redactor: Redactor, *, staged: bool, variables: Mapping[str, str] = os.environ) -> str:
    """The staged change, or the saved one that is not staged, as a unified diff. Empty if there is none.

    Raises UsageError.
    """
    repository = await Repository.at(guard.root, variables)
    command = ("diff", "--cached", "-M") if staged else ("diff-files",)
    raw = await repository.data(*command, "--raw", "-z", "--no-abbrev", "--relative", "--", ".")
    pairs = [pair for pair in _pairs(raw) if not any(guard.is_private(guard.root / side.name) for side in pair)]
    parts = []
    for old, new in pairs[:_MOST_FILES]:
        sides = [await _content(side, repository, guard) for side in (old, new)]
        parts.append(await asyncio.to_thread(_compared, old, new, sides, redactor))
    if rest := pairs[_MOST_FILES:]:
        parts.append(f"[Cut: {len(rest):,} more files have changed.]")
    return fix_surrogates("\n".join(filter(None, parts)))


def _pairs(raw: bytes) -> Iterator[tuple[_Side, _Side]]:
    fields = iter(os.fsdecode(raw).split("\0")[:-1])
    for field in fields:
        old_mode, new_mode, old_blob, new_blob, change = field[1:].split()
        old = next(fields)
        new = next(fields) if change[0] in "RC" else old
        if change != "U":
            yield _Side(old, old_mode, old_blob), _Side(new, new_mode, new_blob)


async def _content(side: _Side, repository: Repository, guard: PathGuard) -> bytes | None:
    """None if it cannot be shown."""
    if side.mode == _ABSENT:
        return b""
    if side.mode == _SUBMODULE:
        return f"Subproject commit {side.blob if side.blob.strip('0') else '(another)'}\n".encode()
    try:
        if side.blob.strip("0"):
            data = await repository.data("cat-file", "blob", side.blob)
            return data if len(data) <= _MAX_BYTES else None
        if (path := guard.resolve_entry(side.name)).is_symlink():
            return os.fsencode(path.readlink())
        return path.read_bytes() if path.is_file() and path.stat().st_size <= _MAX_BYTES else None
    except (TooLongError, ToolError, OSError):
        return None


def _compared(old: _Side, new: _Side, sides: list[bytes | None], redactor: Redactor) -> str:
    head = [f"diff --git a/{old.name} b/{new.name}"]
    if old.name != new.name:
        head += [f"rename from {old.name}", f"rename to {new.name}"]
    if old.mode == _ABSENT:
        head.append(f"new file mode {new.mode}")
    elif new.mode == _ABSENT:
        head.append(f"deleted file mode {old.mode}")
    elif old.mode != new.mode:
        head += [f"old mode {old.mode}", f"new mode {new.mode}"]
    before, after = (None if data is None else decode(data) for data in sides)
    if sides[0] is not None and sides[0] == sides[1]:
        return "\n".join(head) if len(head) > 1 else ""
    if before is None or after is None:
        return "\n".join([*head, "[A binary or very large file, not shown]"])
    texts = [before.plain, after.plain]
    for name in dict.fromkeys((old.name, new.name)):
        texts = [redactor.redact(text, name) for text in texts]
    head.append("--- /dev/null" if old.mode == _ABSENT else f"--- a/{old.name}")
    head.append("+++ /dev/null" if new.mode == _ABSENT else f"+++ b/{new.name}")
    return "\n".join([*head, unified(*texts).rstrip("\n") or "[Only line endings differ]"])
