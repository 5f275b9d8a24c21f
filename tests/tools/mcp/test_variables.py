"""Variables in a server's entry."""

import json
import sys
from pathlib import Path

import pytest

from lca_core.protocol.errors import SettingsError
from lca_core.tools.mcp.server_config import parse_server_config
from tests.support.mcp import local
from tests.support.model_server import call
from tests.support.session import stored

VARIABLES = {"SET": "north", "EMPTY": "", "NESTED": "${SET}"}
PRIVATE = "filled-in-private-value"


def parse(**entry):
    return parse_server_config(entry, Path("/project"), VARIABLES)


@pytest.mark.parametrize(
    ("written", "wanted"),
    [
        ("${SET}", "north"),
        ("a-${SET}-${SET}", "a-north-north"),
        ("${SET:-south}", "north"),
        ("${UNSET:-south}", "south"),
        ("${EMPTY:-south}", "south"),
        ("${EMPTY}", ""),
        ("${UNSET:-}", ""),
        ("${UNSET:-http://a:1/b?c=d}", "http://a:1/b?c=d"),
        ("${UNSET:-${SET}/x}", "north/x"),
        ("${SET:-${UNSET}}", "north"),
        ('${UNSET:-{"a": 1}}', '{"a": 1}'),
        ("${env:SET}", "north"),
        ("${env:UNSET}", ""),
        ("${env:UNSET:-south}", "south"),
        ("${NESTED}", "${SET}"),
        ("${env:NESTED}", "${SET}"),
        ("$${UNSET}", "${UNSET}"),
        ("$SET ${1} ${", "$SET ${1} ${"),
        ("${workspaceFolder}/a", "/project/a"),
        ("${CLAUDE_PROJECT_DIR:-.}/a", "/project/a"),
    ],
)
def test_each_form_is_filled_in(written, wanted):
    assert parse(command="x", args=[written]).args == (wanted,)


def test_every_key_is_filled_in():
    config = parse(command="${SET}", env={"A": "${SET}"}, cwd="${SET}", timeout="${UNSET:-7}")
    assert (config.command, config.env, config.cwd, config.timeout) == ("north", (("A", "north"),), "/project/north", 7)
    config = parse(url="${UNSET:-http://localhost:1}/${SET}", headers={"A": "Bearer ${SET}"})
    assert (config.url, config.headers) == ("http://localhost:1/north", (("A", "Bearer north"),))


def test_unset_variables_are_named_unless_they_are_not_needed():
    with pytest.raises(SettingsError, match="variables ONE, TWO, which are not set"):
        parse(url="${ONE}", headers={"A": "${TWO} ${ONE}"})
    assert parse(command="${ONE}", disabled=True) is None
    assert parse(command="x", description="Needs ${ONE}").command == "x"


def test_only_values_that_may_be_private_count_as_secrets():
    variables = {"USER": "ann.example", "DIR": "/srv/data", "PORT": "8080", "BASE": "https://a.example", "X": PRIVATE}
    entry = {"command": "x", "args": [f"${{{name}}}" for name in variables]}
    assert parse_server_config(entry, Path("/project"), variables).secrets == {PRIVATE}


def test_an_editors_own_entry_is_taken_as_it_is():
    entry = {"command": "x", "args": ["${SET} $${UNSET}", "${workspaceFolder}"]}
    config = parse_server_config(entry, Path("/project"), VARIABLES, is_literal=True)
    assert config.args == ("${SET} $${UNSET}", "/project")


def test_an_unset_variable_fails_only_its_server(rig):
    rig.env["MY_REGION"] = "north"
    working = local({"env": {"ONE": "${MY_REGION}", "TWO": "${UNSET_REGION:-south}"}})
    rig.configure(mcpServers={"s": working, "other": local({"env": {"KEY": "${UNSET_KEY}"}})})
    shown = rig.turn(call("s__world"))
    variables = json.loads(rig.model.requests[-1].results[-1])["env"]
    assert (variables["ONE"], variables["TWO"]) == ("north", "south")
    assert '"other" is not available: its entry needs the variable UNSET_KEY, which is not set' in shown


def test_a_filled_in_value_is_never_shown_or_stored(rig):
    rig.env["PLAIN_NAME"] = PRIVATE
    telling = {"command": sys.executable, "args": ["-c", "import sys; sys.exit(sys.argv[1])", "${PLAIN_NAME}"]}
    servers = {"s": local(), "telling": telling, "missing": {"command": "/no/${PLAIN_NAME}"}}
    rig.write(".mcp.json", json.dumps({"mcpServers": servers}))
    rig.write("notes.txt", f"It is {PRIVATE}, from ${{PLAIN_NAME}}.")
    shown = rig.lca("trust", "--yes").stdout + rig.lca("mcp", status=1).stdout + rig.lca("config").stdout
    assert "it exited with status 1" in shown
    result = rig.tool("read_file", path="notes.txt")
    assert "from ${PLAIN_NAME}" in result
    assert PRIVATE not in shown + result + stored(rig)


def test_a_credential_for_a_server_is_withheld_from_commands(rig):
    rig.env["PLAIN_NAME"] = PRIVATE
    rig.configure(mcpServers={"s": local({"env": {"API_TOKEN": "${PLAIN_NAME}"}})})
    assert "length 0" in rig.tool("execute_command", command='echo "length ${#PLAIN_NAME}"')
