import pytest

from lca_core.index.engine.engine import Engine
from lca_core.index.protocol import Terms


class Project:
    """The engine in this process, with no watcher unless one is asked for."""

    def __init__(self, rig):
        self.root, self.write = rig.root, rig.write
        self.engine = None

    def open(self, ignore=(), hidden=(), most=1000, watch=False):
        self.engine = Engine(Terms(str(self.root), ignore, hidden, most, watch))
        return self.engine

    def fill(self, files):
        for name, text in files.items():
            self.write(name, text)

    def settle(self):
        (self.engine or self.open()).notice_changes()
        while self.engine.work(1):
            pass

    def hits(self, query, most=50):
        self.settle()
        return self.engine.search(query, most)

    def paths(self, query):
        return [hit.path for hit in self.hits(query)]


@pytest.fixture
def project(rig, monkeypatch):
    monkeypatch.setenv("HOME", str(rig.home))
    for name in "LCA_HOME", "XDG_CONFIG_HOME":
        monkeypatch.delenv(name, raising=False)
    return Project(rig)
