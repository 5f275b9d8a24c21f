"""Which part of a repository a name is."""

import re
from enum import Enum, auto
from typing import NamedTuple

_TOP_NAMES = frozenset(
    ("objects", "refs", "logs", "hooks", "info", "lfs", "modules", "worktrees", "reftable", "branches", "sequencer")
) | {"rebase-merge", "rebase-apply", "rr-cache"}
"""The folders at the top of a git folder. They show where a submodule's name, which may have slashes, ends."""
_OBJECT = re.compile(r"objects/([0-9a-f]{2}/[0-9a-f]{38,62}|pack/pack-[0-9a-f]+\.(pack|idx|rev))|lfs/objects/../../\w+")
_SCRATCH = re.compile(r"ORIG_HEAD|COMMIT_EDITMSG|AUTO_MERGE|REBASE_HEAD|gc\.(log|pid)|info/refs|objects/info/packs")
_TEMPORARY = re.compile(r".*\.lock|objects/(.*/)?tmp_.*")


OBJECT_ID = re.compile(rb"[0-9a-f]{40}|[0-9a-f]{64}")
OPERATIONS = ("rebase-merge", "rebase-apply", "sequencer", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
"""What a git folder holds while a rebase, a merge or the like is in progress."""


class GitPart(Enum):
    OBJECT = auto()
    """Its name says what it holds, so it never changes."""
    REF = auto()
    PACKED_REFS = auto()
    HEAD = auto()
    INDEX = auto()
    LOG = auto()
    SCRATCH = auto()
    """Git rewrites it freely, and it holds no state of the user's."""
    TEMPORARY = auto()
    OTHER = auto()


_PARTS_BY_NAME = {"HEAD": GitPart.HEAD, "index": GitPart.INDEX, "packed-refs": GitPart.PACKED_REFS}


class GitName(NamedTuple):
    folder: str
    """The innermost git folder: that of a repository, a submodule or a worktree."""
    rest: str
    """Empty for the folder itself."""

    @property
    def part(self) -> GitPart:
        if _TEMPORARY.fullmatch(self.rest):
            return GitPart.TEMPORARY
        if _OBJECT.fullmatch(self.rest):
            return GitPart.OBJECT
        if _SCRATCH.fullmatch(self.rest):
            return GitPart.SCRATCH
        if self.rest.startswith("refs/"):
            return GitPart.REF
        if self.rest.startswith("logs/"):
            return GitPart.LOG
        return _PARTS_BY_NAME.get(self.rest, GitPart.OTHER)


def parse(name: str) -> GitName | None:
    """Split a name that lies in a git folder. Return None for any other."""
    if ".git" not in name:
        return None
    parts = name.split("/")
    # Outside the project, only a bare repository with worktrees has a name such as app.git.
    starts = [i for i, part in enumerate(parts) if part == ".git" or (not parts[0] and part.endswith(".git"))]
    if not starts:
        return None
    end = starts[-1] + 1
    while end + 2 < len(parts) and parts[end] in ("modules", "worktrees"):
        is_submodule = parts[end] == "modules"
        end += 2
        while is_submodule and end + 1 < len(parts) and parts[end] not in _TOP_NAMES:
            end += 1
    return GitName("/".join(parts[:end]), "/".join(parts[end:]))


def part_of(name: str) -> GitPart | None:
    git_name = parse(name)
    return git_name.part if git_name else None


def common_folder(git_folder: str) -> str:
    """Return the git folder that holds the branches of this one, which may be a worktree's."""
    common, separator, worktree = git_folder.rpartition("/worktrees/")
    return common if separator and "/" not in worktree else git_folder
