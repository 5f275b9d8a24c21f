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


@pytest.mark.parametrize(
    ("written", "name", "value", "is_secret"),
    [
        (["--project", "${X}"], "X", "acme-billing-prod", False),
        (["--db=${X}"], "X", "orders_2024", False),
        (["${X}"], "X", "postgres://ann:x7Kq9ZpT2vLm@db/app", False),
        (["--key", "${X}"], "X", "/keys/mine.pem", False),
        (["--api-key", "${X}"], "X", PRIVATE, True),
        (["--token=${X}"], "X", PRIVATE, True),
        (["https://a.example?key=${X}"], "X", PRIVATE, True),
        (["postgres://ann:${X}@db"], "X", PRIVATE, True),
        (["Authorization: Bearer ${X}"], "X", PRIVATE, True),
        (["${MY_TOKEN}"], "MY_TOKEN", PRIVATE, True),
        (["${X}"], "X", "x7Kq9ZpT2vLm8RwQ4nYc", True),
    ],
)
def test_a_filled_in_value_is_a_secret_by_its_name_shape_or_place(written, name, value, is_secret):
    secrets = parse_server_config({"command": "x", "args": written}, Path("/project"), {name: value}).secrets
    assert secrets == ({value} if is_secret else set())


def test_a_name_that_the_entry_sets_itself_is_left_for_the_program():
    config = parse(command="sh", args=["${MODE:-rw}", "${SET}"], env={"MODE": "ro", "SET": "${SET}"})
    assert config.args == ("${MODE:-rw}", "north")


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
    telling = {"command": sys.executable, "args": ["-c", "import sys; sys.exit(sys.argv[1])", "--key=${PLAIN_NAME}"]}
    servers = {"s": local(), "telling": telling, "missing": {"command": "/no/${PLAIN_NAME}"}}
    rig.write(".mcp.json", json.dumps({"mcpServers": servers}))
    rig.write("notes.txt", f"It is {PRIVATE}, from ${{PLAIN_NAME}}.")
    shown = rig.lca("trust", "--yes").stdout + rig.lca("mcp", status=1).stdout + rig.lca("config").stdout
    assert "it exited with status 1" in shown
    result = rig.tool("read_file", path="notes.txt")
    assert "from ${PLAIN_NAME}" in result
    assert PRIVATE not in shown + result + stored(rig)


@pytest.mark.parametrize(
    "entry",
    [
        {"env": {"API_TOKEN": "${PLAIN_NAME}"}},
        {"args": ["--api-key", "${PLAIN_NAME}"]},
        {"url": "http://localhost:9?key=${PLAIN_NAME}"},
        {"oauth": {"clientSecret": "${PLAIN_NAME}"}},
    ],
)
def test_a_credential_for_a_server_is_withheld_from_commands(rig, entry):
    rig.env["PLAIN_NAME"] = PRIVATE
    rig.configure(mcpServers={"s": {"disabled": True, **entry}})
    assert "length 0" in rig.tool("execute_command", command='echo "length ${#PLAIN_NAME}"')
