import pytest


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch, lca_home):
    """Targets write in the current folder."""
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    return folder
