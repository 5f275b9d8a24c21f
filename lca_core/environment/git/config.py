"""Whether a change of a repository's config is harmless. Most of git's settings can name a program, or a server."""

import os
import re
from pathlib import Path

from lca_core.environment.files.git_plumbing import ask_git

_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf)=\w+"
    r"|(user\.(name|email)|init\.defaultbranch|extensions\.(objectformat|refstorage)|commit\.gpgsign)=.*"
    r"|branch\..+\.(remote=[\w.-]+|merge=refs/\S+|rebase=\w+)"
    r"|submodule\.(active=.*|.+\.active=\w+)"
)
_PLAIN_ADDRESS = r"(?!-)(?!.*::).*"
_HARMLESS_IF_REGISTERED = re.compile(rf"submodule\..+\.url={_PLAIN_ADDRESS}")
_HARMLESS_IN_SUBMODULE = re.compile(r"core\.worktree=(\.\./)+[^.].*")
_HARMLESS_IF_NEW = re.compile(rf"core\.bare=\w+|remote\.[\w.-]+\.(url={_PLAIN_ADDRESS}|fetch=\S+|tagopt=--no-tags)")
"""What `git init` and `git clone` write. In a repository that the user has, a new remote could take their next push."""


def is_harmless_change(root: Path, before: bytes | None, after: bytes | None, is_submodule: bool) -> bool:
    """Compare two texts of a config. None is for a repository that is created or removed."""
    old = _read_settings(root, before)
    new = _read_settings(root, after)
    if old is None or new is None:
        return False
    patterns = [_HARMLESS, _HARMLESS_IF_REGISTERED]
    if is_submodule:
        patterns.append(_HARMLESS_IN_SUBMODULE)
    if before is None or after is None:
        patterns.append(_HARMLESS_IF_NEW)

    def others(settings: list[str]) -> list[str]:
        return [setting for setting in settings if not any(pattern.fullmatch(setting) for pattern in patterns)]

    # Any other edit of the text, such as a comment, is not git's own.
    return old != new and others(old) == others(new)


def _read_settings(root: Path, text: bytes | None) -> list[str] | None:
    """Have git parse a config, without the files that it includes. Return None if it cannot."""
    if not text:
        return []
    listing = ask_git(
        root, "--git-dir", os.devnull, "config", "--file", "-", "--no-includes", "--list", "-z", stdin=text
    )
    if listing is None:
        return None
    return [entry.replace("\n", "=", 1) for entry in listing.decode(errors="replace").split("\0")[:-1]]
