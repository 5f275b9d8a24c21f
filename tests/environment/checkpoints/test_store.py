"""Opening the file of checkpoints."""

import os
from pathlib import Path

import pytest

from lca_core.config.home import private_folder
from lca_core.environment.checkpoints.store import CheckpointStore
from lca_core.protocol.errors import StorageError


def test_a_file_that_cannot_be_used_is_closed_at_once(tmp_path, lca_home):
    private_folder("checkpoints")
    store = CheckpointStore(tmp_path)
    store.path.write_text("no database" * 100)
    with pytest.raises(StorageError) as raised, store.transaction():
        pass
    open_files = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert "damaged" in raised.value.hint and str(store.path) not in open_files
