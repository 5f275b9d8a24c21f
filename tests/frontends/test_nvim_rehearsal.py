"""What the host loads ahead of a first message."""

from importlib.util import find_spec

from lca_core.frontends.nvim import rehearsal


def test_it_names_no_module_that_has_moved():
    assert [name for name in rehearsal._MODULES if not find_spec(name)] == []
