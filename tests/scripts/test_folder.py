"""When a private folder is built again, and when it is left alone."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from scripts.toolchain.folder import ensure_folder
from scripts.toolchain.report import SetupError
from tests.support.rig import until


def builds(folder, fingerprint="one"):
    calls = []
    ensure_folder(folder, lambda: fingerprint, lambda: calls.append(fingerprint))
    return bool(calls)


def test_a_new_fingerprint_starts_from_an_empty_folder(tmp_path):
    assert builds(tmp_path)
    (tmp_path / "lib").mkdir()
    assert not builds(tmp_path)
    assert (tmp_path / "lib").exists()
    assert builds(tmp_path, "two")
    assert not (tmp_path / "lib").exists()


def test_a_moved_folder_is_built_again(tmp_path):
    builds(tmp_path / "here")
    assert builds((tmp_path / "here").rename(tmp_path / "there"))


@pytest.mark.parametrize("fingerprint", ["one", "two"])
def test_an_interrupted_build_counts_for_neither_fingerprint(tmp_path, fingerprint):
    def interrupt():
        raise KeyboardInterrupt

    builds(tmp_path, "one")
    with pytest.raises(KeyboardInterrupt):
        ensure_folder(tmp_path, lambda: "two", interrupt)
    assert builds(tmp_path, fingerprint)


def test_somebody_elses_folder_is_not_emptied(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(SetupError, match="did not put there"):
        builds(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_second_run_waits_and_uses_the_first_ones_build(tmp_path, capsys):
    started, finish = threading.Event(), threading.Event()

    def build():
        started.set()
        finish.wait(20)

    with ThreadPoolExecutor() as pool:
        first = pool.submit(ensure_folder, tmp_path, lambda: "one", build)
        assert started.wait(20)
        second = pool.submit(builds, tmp_path)
        until(lambda: "Waiting for another process" in capsys.readouterr().err, "the second run waits")
        finish.set()
        first.result()
        assert not second.result()
