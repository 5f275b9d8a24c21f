"""What `lca run` loads. Its speed is for `scripts/bench core`."""

import subprocess
import sys
from pathlib import Path

import pytest

from lca_core.frontends import cli

RUN = """
import os, sys
from lca_core.frontends.cli.main import main
before, leave = set(sys.modules), os._exit
os._exit = lambda status: (print(*set(sys.modules) - before, flush=True), leave(status))
sys.path.append(sys.argv.pop())
main()
"""
# The libraries stay loaded from one import to the next, which saves most of the time.
IMPORT_EACH = """
import importlib, sys
for name in sys.argv[1:]:
    importlib.import_module(f"lca_core.frontends.cli.{name}")
    for loaded in [each for each in sys.modules if each.startswith("lca_core")]:
        del sys.modules[loaded]
"""
UNUSED = {"anthropic", "mcp", "yaml", "numpy", "tree_sitter", "keyring", "opentelemetry"}


def test_a_plain_turn_loads_no_library_that_it_does_not_use_and_no_plugin_of_pydantic(rig):
    (package := rig.outside / "spy-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: spy\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[pydantic]\nspy = spy:plugin\n")
    (rig.outside / "spy.py").write_text("raise SystemExit(9)")
    command = [sys.executable, "-I", "-c", RUN, "run", "Hello", str(rig.outside)]
    done = subprocess.run(command, cwd=rig.root, env=rig.env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    loaded = set(done.stdout.split())
    assert done.returncode == 0 and "pydantic" in loaded, done.stderr
    assert not loaded & {
        *UNUSED,
        "lca_core.tools.mcp.server",
        "lca_core.environment.sandbox.policy",
        "lca_core.session.timeline",
    }


@pytest.mark.real_start
def test_the_switch_for_those_plugins_does_not_reach_commands(rig):
    assert "[]" in rig.tool("execute_command", command='echo "[$PYDANTIC_DISABLE_PLUGINS]"')


def test_each_module_of_the_command_line_can_be_the_first_that_is_imported():
    """The fork server imports them all in one order, which would hide an import cycle."""
    names = sorted(path.stem for path in Path(cli.__file__).parent.glob("[a-z]*.py"))
    done = subprocess.run([sys.executable, "-I", "-c", IMPORT_EACH, *names], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
