"""The path guard. Every file tool goes through it, at preview and again at the moment of use."""

import os
import sys
from pathlib import Path

from lca_core.config.home import lca_home
from lca_core.protocol.errors import ToolError, WrongPathError

# Relative to the home folder.
_CREDENTIALS = (
    ".lca",
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".oci",
    ".password-store",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".vault-token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".config/anthropic",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/op",
    ".config/rclone",
    ".config/doctl",
    ".config/glab-cli",
    ".config/github-copilot",
    ".config/sops",
    ".config/google-chrome",
    ".config/chromium",
    ".mozilla",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".cache/huggingface/token",
    ".bash_history",
    ".zsh_history",
    ".local/share/keyrings",
    ".terraform.d/credentials.tfrc.json",
    "Library/Keychains",
)
_SYSTEM_CREDENTIALS = ("/etc/shadow", "/etc/ssh", "/etc/ssl/private") if os.name == "posix" and not os.geteuid() else ()
# These hold keys wherever they are, such as in a dotfiles repository.
_KEY_FOLDERS = frozenset((".ssh", ".gnupg", ".aws"))


def _comparable(path: Path | str) -> str:
    """Spelled so that a prefix test means containment, on file systems that ignore case too."""
    text = os.path.join(path, "")
    return text if sys.platform == "linux" else text.casefold()


class PathGuard:
    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.realpath(root))
        home = Path(os.path.realpath(Path.home()))
        self.holds_home = _comparable(home).startswith(_comparable(self.root))
        self._credentials = (lca_home(), *(home / name for name in _CREDENTIALS), *map(Path, _SYSTEM_CREDENTIALS))
        self._inside = os.path.normcase(os.path.join(self.root, ""))
        self.hidden: tuple[str, ...] = ()
        self._note_private(self._credentials)

    def hide(self, names: tuple[str, ...]) -> None:
        """Set the user's own additions to the private places."""
        if names != self.hidden:
            self.hidden = names
            self._note_private((*self._credentials, *(self.root / os.path.expanduser(name) for name in names)))

    def _note_private(self, places: tuple[Path, ...]) -> None:
        self.private_places = places
        self._private = tuple({_comparable(form) for p in places for form in (p, os.path.realpath(p))})

    def resolve(self, name: str) -> Path:
        """The real place that `name` leads to. Raises ToolError if that is out of bounds."""
        joined = self._joined(name)
        try:
            real = os.path.realpath(joined, strict=True)
        except OSError:
            real = os.path.realpath(joined)
            # At a loop of links, realpath gives up and leaves the rest of the path unresolved.
            if os.path.realpath(real) != real or os.path.islink(real):
                raise ToolError(f"{name} leads through a loop of symbolic links.") from None
        return self._admit(name, Path(real))

    def resolve_entry(self, name: str) -> Path:
        """Like `resolve`, but a final symlink is the link itself."""
        path = self._joined(name)
        if not os.path.islink(path):
            return self.resolve(name)
        return self._admit(name, self.resolve(str(path.parent)) / path.name)

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def is_private(self, path: Path | str) -> bool:
        inside = os.fspath(path)[len(os.fspath(self.root)) :]
        return _comparable(path).startswith(self._private) or not _KEY_FOLDERS.isdisjoint(inside.lower().split(os.sep))

    def _joined(self, name: str) -> Path:
        try:
            if b"\0" in os.fsencode(name):
                raise ValueError(name)
        except ValueError:
            raise ToolError("That path holds a character that no file name can have.") from None
        if not self.root.is_dir():
            raise ToolError(f"The project folder {self.root} no longer exists.")
        return self.root / (os.path.expanduser(name) if name == "~" or name.startswith("~/") else name)

    def _admit(self, name: str, path: Path) -> Path:
        if not os.path.normcase(os.path.join(path, "")).startswith(self._inside):
            raise WrongPathError(f"{name} is outside the project. Use a path inside it, relative to its root.")
        if self.is_private(path):
            raise ToolError(f"{name} is off limits: it is hidden by the settings, or holds credentials.")
        return path
