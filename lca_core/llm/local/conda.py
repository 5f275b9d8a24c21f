"""Install a package from conda-forge, with an installer that is downloaded for the purpose and then deleted."""

import shutil
import sys
from pathlib import Path

from lca_core.llm.local import child
from lca_core.llm.local.progress import Progress

_BOOTSTRAP = "import runpy, sys; sys.path.append(sys.argv.pop(1)); runpy.run_path(sys.argv.pop(1), run_name='__main__')"


def install(spec: str, prefix: Path, scratch: Path, manual_hint: str, progress: Progress) -> None:
    """Install into an emptied `prefix`. An interrupted attempt leaves the packages that it fetched in `scratch`.

    `manual_hint` ends the hint of an error, and says how to do without this.
    """
    name = spec.split()[0]
    package = Path(__file__).parent
    library = scratch / "library"
    for folder in (prefix, library):
        shutil.rmtree(folder, ignore_errors=True)
    hint = f"Check the network connection and run it again, or {manual_hint}"
    progress.begin("Downloading an installer for conda-forge")
    options = ("--require-hashes", "--no-deps", "--no-input", "--no-cache-dir", "--disable-pip-version-check")
    pip = _pip_command(scratch, manual_hint, progress)
    pip += ["install", *options, "--target", str(library), "-r", str(package / "conda.txt")]
    child.run(pip, "get py-rattler with pip", hint, progress.tick)
    progress.begin(f"Downloading and installing {name}")
    script = [sys.executable, "-I", "-c", _BOOTSTRAP, str(library), str(package / "conda_install.py")]
    child.run([*script, prefix, scratch / "cache", spec], f"install {name}", hint, progress.tick)
    shutil.rmtree(scratch, ignore_errors=True)


def _pip_command(scratch: Path, manual_hint: str, progress: Progress) -> list[str]:
    """Find pip in LCA's environment or in the Python that made it. Otherwise create an environment that has it."""
    for python in (sys.executable, getattr(sys, "_base_executable", sys.executable)):
        pip = [python, "-E", "-P", "-m", "pip"]
        if child.output_of([*pip, "--version"]):
            return pip
    venv = [sys.executable, "-I", "-m", "venv", "--clear", str(scratch / "pip")]
    child.run(venv, "find or make a pip", f"Install pip, or {manual_hint}", progress.tick)
    program = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
    return [str(scratch / "pip" / program), "-I", "-m", "pip"]
