"""Which files run code later, outside any sandbox, without the user starting them."""

import os
import re
from contextlib import suppress
from pathlib import Path

NAMES = frozenset(
    (
        *(".lca", ".nvim.lua", ".nvimrc", ".exrc", ".vimrc", ".lvimrc", ".lazy.lua", ".neoconf.json", ".dir-locals.el"),
        *(".envrc", ".direnv", "mise.toml", ".mise.toml", ".mise.local.toml", "mise.local.toml", ".gdbinit"),
        *(".bashrc", ".bash_profile", ".zshrc", ".zshenv", ".zprofile", ".profile", ".gitconfig", "hgrc"),
        *(".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", "lefthook-local.yml"),
        *(".vscode", ".zed", ".devcontainer", ".claude", ".cursor", ".codex", ".gemini", ".mcp.json"),
    )
)
"""Files or folders, at any depth, in lower case."""
IN_GIT = frozenset(("config", "config.worktree", "hooks", "commondir"))
_GIT_PATH = re.compile(r'(?im)^[^\S\n]*+(?:\[[^\]\n]*+\][^\S\n]*+)?(?:hookspath|path)\s*+=\s*"?([^"#;\n]+)')


def is_git_folder(name: str, children: frozenset[str] | set[str]) -> bool:
    """Git takes any folder of this shape for a repository, and obeys the config in it."""
    return name.lower() == ".git" or ("HEAD" in children and not children.isdisjoint(("objects", "commondir")))


def first_that_runs_later(root: Path, paths: list[Path]) -> Path | None:
    """The first of these places in `root` that a file tool needs a person to change."""
    elsewhere = named_elsewhere(root)
    for path in paths:
        parts = [part.lower().rstrip(". ") for part in path.relative_to(root).parts]
        if ".git" in parts or not NAMES.isdisjoint(parts) or path.name == "HEAD":
            return path
        if any(path.is_relative_to(other) for other in elsewhere):
            return path
        if not IN_GIT.isdisjoint(parts) and any((up / "HEAD").is_file() for up in path.parents[: len(parts)]):
            return path
    return None


def named_elsewhere(root: Path) -> set[Path]:
    """Ordinary-looking places in the project that a protected file leads to, by a link or by git's config."""
    found = set()
    for folder, names in (root, NAMES), (root / ".git", IN_GIT), (root / ".git" / "hooks", None), (root / ".lca", None):
        with suppress(OSError), os.scandir(folder) as entries:
            found |= {e.path for e in entries if e.is_symlink() and (names is None or e.name.lower() in names)}
    with suppress(OSError):
        if (config := root / ".git" / "config").is_file():
            for match in _GIT_PATH.finditer(config.read_text(errors="replace")):
                base = root if "hookspath" in match[0].lower() else config.parent
                found.add(os.path.join(base, match[1].strip().replace("\0", "")))
    return {path for path in (Path(os.path.realpath(name)) for name in found) if root in path.parents}
