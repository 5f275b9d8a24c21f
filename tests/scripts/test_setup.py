"""scripts/runtime.py and scripts/lca as real processes, in a copy of the checkout and with no network."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WHEELS = os.environ.get("LCA_TEST_WHEELS") or str(ROOT / ".tools" / "wheels")
ECHO_CLI = """
import json, os, sys

def main():
    print(json.dumps({"args": sys.argv[1:], "cwd": os.getcwd(), "env": dict(os.environ)}))
    return 7
"""


class Checkout:
    """The real scripts around a stand-in for `lca`, run from a project whose modules must never be imported."""

    def __init__(self, base):
        self.root = base / "it's a checkout é"
        self.folder = base / ("long name " * 20 + "é") / "runtime"
        self.project = base / "project"
        self.programs = base / "bin"
        self.requirements = self.root / "scripts" / "requirements" / "runtime.txt"
        shutil.copytree(ROOT / "scripts", self.root / "scripts")
        shutil.copytree(ROOT / "lca_core" / "llm" / "local", self.root / "lca_core" / "llm" / "local")
        cli = self.root / "lca_core" / "frontends" / "cli"
        for folder in (cli, self.project, self.programs):
            folder.mkdir(parents=True)
        (cli / "main.py").write_text(ECHO_CLI)
        for module in ("pip", "venv", "json", "hashlib", "subprocess", "lca_core"):
            (self.project / f"{module}.py").write_text("raise SystemExit('imported from the project')")
        self.env = {
            "HOME": str(base),
            "PATH": str(self.programs),
            "PYTHONPATH": str(self.project),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_COMPILE": "0",  # bytecode for every module would take most of the time
            "PIP_FIND_LINKS": Path(WHEELS).as_uri(),  # pip would split a bare path at its spaces
        }

    def require_one_package(self):
        self.requirements.write_text(re.search(r"^pathspec==.*\n(?: .*\n)+", self.requirements.read_text(), re.M)[0])

    @property
    def runtime(self):
        return [sys.executable, "-I", self.root / "scripts" / "runtime.py", self.folder]

    def run(self, *command, status=0, **variables):
        env = self.env | variables
        done = subprocess.run(command, cwd=self.project, env=env, capture_output=True, text=True, timeout=300)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    def install_neovim(self, version):
        program = self.programs / "nvim"
        program.write_text(f"#!/bin/sh\necho NVIM v{version}\n")
        program.chmod(0o755)


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path.resolve())


def test_first_use_builds_the_runtime_and_the_next_is_silent(checkout):
    cold = checkout.run(*checkout.runtime)
    python = checkout.folder / "bin" / "python"
    assert cold.stdout == f"{python}\n"
    notice, *downloads, installing, last = cold.stderr.splitlines()
    assert "MB" in notice and "PyPI" in notice and str(checkout.folder) in notice
    total = len(downloads)
    assert [line.split(" ", 2)[2] for line in downloads] == [f"({n + 1})" for n in range(total)]
    assert (installing, last) == (f"Installing {total} packages", "Installed")

    checkout.run(python, "-I", "-c", "import httpx, pydantic, pynvim")
    seen = json.loads(checkout.run(python.with_name("lca"), "two words", "", status=7).stdout)
    assert seen["args"] == ["two words", ""]

    warm = checkout.run(*checkout.runtime)
    assert (warm.stdout, warm.stderr) == (cold.stdout, "")


@pytest.mark.parametrize("change", ["requirements", "checkout", "interpreter"])
def test_a_stale_environment_is_built_again(checkout, change):
    checkout.require_one_package()
    checkout.run(*checkout.runtime)
    if change == "requirements":
        checkout.requirements.write_text(checkout.requirements.read_text() + "# newer\n")
    elif change == "checkout":
        checkout.root = checkout.root.rename(checkout.root.with_name("moved"))
    else:
        (checkout.folder / "bin" / "python").unlink()
        (checkout.folder / "bin" / "python").symlink_to("uninstalled")
    assert "Downloading pathspec (1)" in checkout.run(*checkout.runtime).stderr
    checkout.run(checkout.folder / "bin" / "lca", status=7)


def test_a_failed_download_gives_the_cause_and_the_next_step(checkout):
    done = checkout.run(*checkout.runtime, status=1, PIP_FIND_LINKS=checkout.programs.as_uri())
    assert done.stdout == ""
    assert "No matching distribution" in done.stderr
    assert "Check the network connection" in done.stderr.splitlines()[-1]


def test_a_folder_that_cannot_be_made_is_named(checkout):
    checkout.folder.parent.write_text("a file")
    assert str(checkout.folder) in checkout.run(*checkout.runtime, status=1).stderr


def test_pip_does_not_outlive_a_killed_build(checkout):
    with socket.create_server(("127.0.0.1", 0)) as index:
        index.settimeout(60)
        address = f"http://127.0.0.1:{index.getsockname()[1]}/"
        env = checkout.env | {"PIP_NO_INDEX": "0", "PIP_INDEX_URL": address, "PIP_DEFAULT_TIMEOUT": "60"}
        with subprocess.Popen(checkout.runtime, env=env, stderr=subprocess.DEVNULL) as build:
            try:
                connection, _ = index.accept()
            finally:
                build.kill()
        with connection:
            # The index never answers, so only pip's death ends this in time.
            connection.settimeout(20)
            while connection.recv(4096):
                pass


def test_lca_runs_as_it_was_called_with_or_without_neovim(checkout):
    checkout.require_one_package()

    def lca(**variables):
        done = checkout.run(sys.executable, checkout.root / "scripts" / "lca", "run", "a b", status=7, **variables)
        seen = json.loads(done.stdout)
        assert (seen["args"], seen["cwd"]) == (["run", "a b"], str(checkout.project))
        assert seen["env"]["PATH"] == checkout.env["PATH"]
        return seen["env"].get("LCA_NVIM"), done.stderr

    # The wheels lack the conda-forge installer, so a private Neovim cannot be had.
    checkout.install_neovim("0.10.4")
    chosen, said = lca()
    assert chosen is None and "Install Neovim 0.11 or newer" in said

    assert shutil.which("bwrap", path=checkout.env["PATH"]) or "Install bubblewrap" in said
    (checkout.root / ".tools/runtime/bin/bwrap").touch()
    assert lca(LCA_NVIM="my-nvim") == ("my-nvim", "")

    checkout.install_neovim("0.11.0")
    assert lca() == (None, "")
