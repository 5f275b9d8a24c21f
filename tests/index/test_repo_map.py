"""The repo map, and looking names up in the index."""

import pytest

USER = "from lib.tools import {0}\n\n\ndef {1}():\n    return {0}()\n"


@pytest.fixture
def engine(project):
    project.fill(
        {
            "lib/tools.py": "def unused_one(): ...\ndef _own(): ...\ndef load_all(): ...\n"
            "class Box:\n    def method(self): ...\n",
            "a.py": USER.format("load_all", "first"),
            "b.py": USER.format("load_all", "second"),
            "c.py": "def third():\n    return unused_one()\n",
        }
    )
    project.catch_up()
    return project.engine


def test_the_most_used_names_come_first_and_private_ones_not_at_all(engine):
    lines = ["a.py: first", "b.py: second", "c.py: third", "lib/tools.py: load_all, unused_one, Box"]
    assert engine.repo_map(1000, []) == (["Python"], lines)


def test_the_most_used_file_gets_the_room_unless_it_is_withheld(engine):
    assert engine.repo_map(45, [])[1] == ["lib/tools.py: load_all, unused_one, Box"]
    assert engine.repo_map(26, ["lib/**"])[1] == ["a.py: first", "b.py: second"]


def test_go_offers_what_it_exports_first(project):
    project.write("s.go", "package s\n\nfunc inner() {}\n\ntype Server struct{}\n\nfunc (s *Server) Listen() {}\n")
    project.catch_up()
    assert project.engine.repo_map(1000, []) == (["Go"], ["s.go: Server, Listen, inner"])


def test_names_are_looked_up(engine):
    assert [tuple(row) for row in engine.symbols("METH")] == [("Box.method", "lib/tools.py", 5, 5)]
    assert engine.files_containing("load_all") == ["a.py", "b.py", "lib/tools.py"]
    assert engine.files_containing("+") is None
