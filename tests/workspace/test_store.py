"""Opening the file of checkpoints."""

import os
from pathlib import Path

import pytest

from lca_core.config.home import private_folder
from lca_core.errors import StorageError
from lca_core.workspace.undo.store import Store


def test_a_file_that_cannot_be_used_is_closed_at_once(tmp_path, lca_home):
    private_folder("checkpoints")
    (store := Store(tmp_path)).path.write_text("no database" * 100)
    with pytest.raises(StorageError) as raised, store.transaction():
        pass
    held = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert "damaged" in raised.value.hint and str(store.path) not in held
