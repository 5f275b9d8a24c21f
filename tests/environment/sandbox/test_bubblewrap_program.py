"""Which bwrap is chosen, among stand-ins that only report a version and an exit status."""

import sys

import pytest

from lca_core.environment.sandbox.backends import bubblewrap_program
from lca_core.environment.sandbox.backends.bubblewrap_program import find_bubblewrap, install_hint

FOLDERS = {"user": "user", "system": "system", "installed": "lca/bubblewrap/bin", "scripts": "python"}


@pytest.fixture
def base(tmp_path, monkeypatch):
    for folder in FOLDERS.values():
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setenv("LCA_HOME", str(tmp_path / "lca"))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python/python"))
    monkeypatch.setattr(bubblewrap_program, "_SYSTEM_FOLDER", str(tmp_path / "system"))
    return tmp_path


def put(folder, version):
    status = int(version == "blocked")
    (folder / "bwrap").write_text(f'#!/bin/sh\n[ "$1" = --version ] && exec echo bubblewrap {version}\nexit {status}\n')
    (folder / "bwrap").chmod(0o755)


@pytest.mark.parametrize(
    ("present", "chosen"),
    [
        ({"user": "0.8.0", "system": "0.11.0"}, "user"),
        ({"user": "0.8.0", "scripts": "0.11.0"}, "user"),
        ({"user": "0.8.0", "installed": "0.11.0"}, "installed"),
        ({"system": "0.8.0", "scripts": "0.11.0"}, "scripts"),
        ({"system": "0.9.0", "installed": "0.11.0"}, "installed"),
        ({"system": "0.9.0", "installed": "blocked", "scripts": "blocked"}, "system"),
        ({"system": "0.11.0", "installed": "0.11.0"}, "system"),
        ({"system": "1.0.0", "scripts": "0.11.0"}, "system"),
        ({"installed": "0.11.0"}, "installed"),
        ({"scripts": "0.11.0"}, "scripts"),
    ],
    ids=str,
)
def test_the_choice(base, present, chosen):
    for name, version in present.items():
        put(base / FOLDERS[name], version)
    found = find_bubblewrap(base / "project", {"PATH": f"{base}/user:{base}/system"})
    assert found == str(base / FOLDERS[chosen] / "bwrap")


def test_one_in_the_project_is_never_run(base):
    put(base / "user", "0.11.0")
    assert find_bubblewrap(base / "user", {"PATH": f"{base}/user"}) is None


def test_the_hint_names_the_plugins_launcher_if_lca_is_not_on_path(base, monkeypatch):
    monkeypatch.setenv("PATH", str(base / "user"))
    assert "`lca install-bubblewrap`" in install_hint()
    (base / "python/lca").touch()
    assert f"`{base}/python/lca install-bubblewrap`" in install_hint()


def test_a_failed_download_is_explained_and_leaves_no_program(rig):
    rig.env["PIP_NO_INDEX"] = "1"
    assert "install bubblewrap 0.11 or later yourself" in rig.lca("install-bubblewrap", status=1).stderr
    assert not (rig.home / ".lca/bubblewrap").exists()


def test_a_working_copy_is_not_downloaded_again(rig):
    (folder := rig.home / ".lca/bubblewrap/bin").mkdir(parents=True)
    put(folder, "0.11.0")
    assert rig.lca("install-bubblewrap").stdout.startswith(f"{folder}/bwrap is installed")
