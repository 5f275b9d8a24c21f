"""Node and programs from npm: acpx, an ACP client, and pyright for the tests, and pi, an agent, for the benchmarks."""

import json
import shutil
from pathlib import Path

from . import child
from .conda import ensure_program
from .folder import REQUIREMENTS, TOOLS, ensure_folder, file_digest
from .report import SetupError, print_status

_ACPX_PACKAGE = REQUIREMENTS / "acpx"
_ACPX_LOCK = _ACPX_PACKAGE / "package-lock.json"
_PI_SPEC = "@earendil-works/pi-coding-agent@1.11.0"
_PYRIGHT_SPEC = "pyright@1.1.414"


def ensure_node() -> Path:
    return ensure_program("node", "nodejs>=22.19,<23", megabytes=50)


def ensure_acpx() -> list[str]:
    """Return the command that runs acpx."""
    folder = TOOLS / "acpx"
    node = ensure_node()

    def build() -> None:
        print_status(f"Downloading acpx (about 10 MB) from npm's registry to {folder}")
        for name in ("package.json", _ACPX_LOCK.name):
            shutil.copy(_ACPX_PACKAGE / name, folder)
        # `npm ci` may refuse a lock that lacks another platform's native packages, which acpx does not need.
        _npm_install(folder, "--no-save", "--omit=optional")

    ensure_folder(folder, lambda: file_digest(_ACPX_LOCK), build)
    return [str(node), str(folder / "node_modules" / "acpx" / "dist" / "cli.js")]


def ensure_pyright() -> list[str]:
    """Return the command that runs pyright's language server."""
    folder = TOOLS / "pyright"
    node = ensure_node()

    def build() -> None:
        print_status(f"Downloading {_PYRIGHT_SPEC} (about 5 MB) from npm's registry to {folder}")
        _npm_install(folder, f"--prefix={folder}", "--omit=optional", _PYRIGHT_SPEC)

    ensure_folder(folder, lambda: _PYRIGHT_SPEC, build)
    return [str(node), str(folder / "node_modules" / "pyright" / "langserver.index.js"), "--stdio"]


def ensure_pi() -> Path:
    """Return pi's program, which needs `ensure_node()` on PATH."""
    folder = TOOLS / "pi"

    def build() -> None:
        print_status(f"Downloading {_PI_SPEC} from npm's registry to {folder}")
        _npm_install(folder, f"--prefix={folder}", _PI_SPEC)

    ensure_folder(folder, lambda: _PI_SPEC, build)
    return folder / "node_modules" / ".bin" / "pi"


def pin_acpx() -> None:
    """Write the lock file, with hashes and no address."""
    _npm_install(_ACPX_PACKAGE, "--package-lock-only", "--omit-lockfile-registry-resolved")
    lock = json.loads(_ACPX_LOCK.read_text(encoding="utf-8"))
    for package in lock["packages"].values():
        package.pop("funding", None)
    _ACPX_LOCK.write_text(json.dumps(lock, indent=2) + "\n", encoding="utf-8")


def _npm_install(folder: Path, *arguments: str) -> None:
    node = ensure_node()
    # bin/npm would start whichever Node is first on PATH.
    npm = node.parents[1] / "lib" / "node_modules" / "npm" / "bin" / "npm-cli.js"
    options = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", f"--cache={TOOLS / 'cache/npm'}"]
    try:
        child.run([node, npm, "install", *arguments, *options], folder)
    except child.InstallerError as error:
        raise SetupError(f"npm could not get {folder.name}:\n{error}") from None
