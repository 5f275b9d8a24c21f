"""Writes the files in scripts/requirements and conda.txt, which hold for every platform and name no registry."""

import subprocess
import tomllib

from .environment import REQUIREMENTS, ensure_environment
from .folder import CHECKOUT, SHARED, TOOLS
from .node import pin_acpx
from .report import SetupError, say

UV_OPTIONS = ["--quiet", "--universal", "--generate-hashes", "--no-header", "--no-annotate"]


def write_all(uv_arguments: list[str]) -> None:
    python = ensure_environment(TOOLS / "uv", REQUIREMENTS / "uv.txt", what="uv", megabytes=25)
    settings = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))
    oldest_python = settings["project"]["requires-python"].removeprefix(">=")
    runtime = settings["project"]["dependencies"]
    wanted = {
        "runtime.txt": runtime,
        # The constraint makes the tests run on the releases that users get.
        "dev.txt": ["-c runtime.txt", *runtime, *settings["dependency-groups"]["dev"], "pip"],
        str(SHARED / "conda.txt"): ["py-rattler"],
        # Its later releases have no wheel for Python 3.11, and building one takes LLVM.
        "fuzz.txt": ["atheris<3.1; python_version < '3.12'", "atheris>=3.1; python_version >= '3.12'"],
        "uv.txt": ["uv"],
    }
    for name, lines in wanted.items():
        say(f"Pinning {name}")
        options = [*UV_OPTIONS, f"--python={python}", f"--python-version={oldest_python}", f"--output-file={name}"]
        done = subprocess.run(
            [python.with_name("uv"), "pip", "compile", "-", *options, *uv_arguments],
            cwd=REQUIREMENTS,
            input="\n".join(lines),
            text=True,
        )
        if done.returncode:
            raise SetupError(f"uv could not pin {name}.")
    say("Pinning acpx")
    pin_acpx()
