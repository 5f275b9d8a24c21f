"""Searching while the index is cold."""

import os
import shutil

import pytest

from lca_core.config.providers import Providers
from lca_core.config.schema import from_flat
from lca_core.environment.files.paths import PathGuard
from lca_core.index import progress, text_search
from lca_core.index.file_filter import FileFilter
from lca_core.index.indexes import Indexes


@pytest.mark.parametrize("ripgrep", [True, False])
async def test_a_cold_index_falls_back_to_the_text_with_the_same_files(rig, project, monkeypatch, ripgrep):
    code = "def parse_retry_header(): ...\n"
    project.fill({"net.py": "x = 1\n" * 50 + code, "other.py": "header = 1\n", "notes.md": "The retry header.\n"})
    project.fill({".lcaignore": "private/\n", "private/a.py": code, ".env": code, "skipped/a.py": code})
    (rig.outside / "far.py").write_text(code)
    (rig.root / "link.py").symlink_to(rig.outside / "far.py")
    variables = dict(os.environ)
    if ripgrep:
        assert shutil.which("rg")
        monkeypatch.delattr(text_search, "_find_by_reading")
    else:
        variables["PATH"] = str(rig.outside)
    indexes = Indexes(variables=variables)
    codebase = indexes.get(rig.root, Providers(from_flat({"indexing.ignore": "skipped"}), {}))
    cold = await codebase.search("--where is the retry header parsed? (.*", 10, 0)
    assert [hit.path for hit in cold.hits] == ["net.py", "notes.md", "other.py"]
    assert cold.hits[0].spans[0][:2] == (48, 51)
    assert cold.notes == [progress.NOT_BUILT_NOTE]
    warm = await codebase.search("retry header", 10, None)
    assert {hit.path for hit in warm.hits} == {"net.py", "notes.md", "other.py"}
    assert not warm.notes
    await indexes.close()


async def test_ripgrep_searches_the_files_that_git_does_not_ignore(rig, monkeypatch):
    monkeypatch.delattr(text_search, "_find_by_reading")
    searched = ["a.py", "lib/tracked.py", "node_modules/tracked.js", "only_for_rg.py", "x/[a].py"]
    for name in (*searched, "lib/other.py", "node_modules/other.js", "[a].py", "{b .py"):
        rig.write(name, "needle = 1\n")
    rig.write(".gitignore", "lib/\n/\\[a].py\n{b .py\n")
    rig.write(".ignore", "only_for_rg.py\n")
    rig.git("init")
    rig.git("add", "--force", "lib/tracked.py", "node_modules/tracked.js")
    hits = await text_search.search(FileFilter(PathGuard(rig.root)), "needle", 20, os.environ)
    assert sorted(hit.path for hit in hits) == searched
