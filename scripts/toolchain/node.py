"""Node and acpx, a client of the Agent Client Protocol that the tests drive `lca acp` with."""

import json
import shutil
from pathlib import Path

from . import child
from .conda import ensure_prefix, program_in
from .environment import REQUIREMENTS, digest
from .folder import TOOLS, ensure_folder
from .report import SetupError, say

PACKAGE = REQUIREMENTS / "acpx"
LOCK = PACKAGE / "package-lock.json"


def ensure_acpx() -> list[str]:
    """The command that runs it."""
    folder, node = TOOLS / "acpx", _ensure_node()

    def build() -> None:
        say(f"Downloading acpx (about 10 MB) from npm's registry to {folder}")
        for name in ("package.json", LOCK.name):
            shutil.copy(PACKAGE / name, folder)
        # `npm ci` may refuse a lock that lacks another platform's native packages, which acpx does without.
        _npm(folder, "install", "--no-save", "--omit=optional")

    ensure_folder(folder, lambda: digest(LOCK), build)
    return [str(node), str(folder / "node_modules" / "acpx" / "dist" / "cli.js")]


def pin_acpx() -> None:
    """Write the lock file, with hashes and no address."""
    _npm(PACKAGE, "install", "--package-lock-only", "--omit-lockfile-registry-resolved")
    lock = json.loads(LOCK.read_text(encoding="utf-8"))
    for package in lock["packages"].values():
        package.pop("funding", None)
    LOCK.write_text(json.dumps(lock, indent=2) + "\n", encoding="utf-8")


def _ensure_node() -> Path:
    return program_in(ensure_prefix("node", ["nodejs>=22.13,<23"], megabytes=50), "node")


def _npm(folder: Path, *arguments: str) -> None:
    node = _ensure_node()
    # bin/npm would start whichever Node is first on PATH.
    npm = node.parents[1] / "lib" / "node_modules" / "npm" / "bin" / "npm-cli.js"
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", f"--cache={TOOLS / 'cache/npm'}"]
    try:
        child.run([str(node), str(npm), *arguments, *options], folder)
    except child.Failed as failure:
        raise SetupError(f"npm could not get acpx:\n{failure}") from None
