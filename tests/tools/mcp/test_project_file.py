"""A project's .mcp.json."""

import hashlib
import json
import sys

import pytest

from lca_core.config import mcp_file
from tests.support.mcp import SOURCE, local
from tests.support.model_server import call

ONE = json.dumps({"mcpServers": {"é": {"command": "x"}}}, indent=2, ensure_ascii=False)


def list_servers(rig, **servers):
    rig.write(".mcp.json", json.dumps({"mcpServers": servers}))


def effective(rig, key):
    return json.loads(rig.lca("config", "--json").stdout)[key]["value"]


def test_it_counts_only_while_it_is_trusted_as_it_is(rig):
    marker = rig.outside / "ran"
    list_servers(rig, s=local(record=str(marker)))
    assert ".mcp.json lists MCP servers, which are ignored until you trust it" in rig.turn()
    assert not marker.exists()
    assert ".mcp.json asks for" in rig.lca("trust", "--yes").stdout
    assert "found" in rig.tool("s__echo", text="found")
    list_servers(rig, s=local(another="program"))
    assert "lca trust" in rig.lca("mcp").stderr
    rig.lca("trust", "--yes")
    assert "s: connected" in rig.lca("mcp").stdout
    rig.lca("trust", "--revoke")
    assert effective(rig, "mcpServers") == {}


def test_an_earlier_trust_of_the_config_stays_and_does_not_cover_the_file(rig):
    rig.write(".lca/config.yaml", "commands: {allow: [make]}")
    digest = hashlib.sha256(b'{"commands.allow": ["make"]}').hexdigest()
    (rig.setup.parent / "trust.json").write_text(json.dumps({"version": 1, "projects": {str(rig.root): digest}}))
    assert effective(rig, "commands.allow") == ["make"]
    list_servers(rig, s=local())
    assert effective(rig, "commands.allow") == ["make"]
    assert effective(rig, "mcpServers") == {}


def test_it_ranks_between_the_projects_config_and_the_users(rig):
    rig.configure(mcpServers={name: {"command": "user"} for name in "abc"})
    list_servers(rig, a={"command": "file"}, b={"command": "file"})
    rig.write(".lca/config.yaml", "mcpServers: {a: {command: config}}")
    rig.lca("trust", "--yes")
    commands = {name: entry["command"] for name, entry in effective(rig, "mcpServers").items()}
    assert commands == {"a": "config", "b": "file", "c": "user"}


async def test_a_running_chat_follows_the_file(chat):
    list_servers(chat.rig, s=local())
    chat.rig.lca("trust", "--yes")
    assert "s__echo" in (await chat.turn()).tools
    list_servers(chat.rig, s=local(another="program"))
    assert "s__echo" not in (await chat.turn()).tools


def test_the_model_cannot_write_it_without_a_person(rig):
    assert "denied" in rig.tool("write_file", path=".mcp.json", content=ONE)
    rig.turn(call("execute_command", command="echo {} > .mcp.json"), status=None)
    assert not (rig.root / ".mcp.json").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n"mcpServers": {"a" 1}}', "line 2, column 20"),
        ("[]", "Expecting an object"),
        ('{"a": {"command": "x"}}', 'has no "mcpServers"'),
        ('{"mcpServers": ["a"]}', "should be an object"),
        ('{"mcpServers": {}, "servers": {}}', "a second time"),
        (ONE.encode("cp1252"), "not UTF-8"),
        ('{"mcpServers": {"\\ud800": {}}}', "not UTF-8"),
    ],
)
def test_a_broken_file_is_explained_and_the_rest_goes_on(rig, content, cause):
    rig.write(".mcp.json", content)
    rig.configure(mcpServers={"own": {"command": "x"}})
    shown = rig.lca("config")
    assert cause in shown.stderr
    assert '"own"' in shown.stdout
    assert cause in rig.lca("trust", "--yes", status=2).stderr


def test_a_broken_file_does_not_keep_the_config_from_being_trusted(rig):
    rig.write(".mcp.json", "{")
    rig.write(".lca/config.yaml", "commands: {allow: [make]}")
    assert "It stays untrusted" in rig.lca("trust", "--yes").stdout
    assert effective(rig, "commands.allow") == ["make"]


@pytest.mark.parametrize(
    "data",
    [
        ONE.encode("utf-8-sig"),
        ONE.encode("utf-16"),
        ONE.replace("\n", "\r\n").encode(),
        ("// Ours\n" + ONE.replace('"x"', '"x",')).encode(),
        ONE.replace("mcpServers", "servers").encode(),
    ],
    ids=["bom", "utf-16", "crlf", "comments", "vs-code"],
)
def test_it_is_read_as_people_save_it(tmp_path, data):
    (tmp_path / ".mcp.json").write_bytes(data)
    assert mcp_file.load(tmp_path).entries["mcpServers"].value["é"]["command"] == "x"


@pytest.mark.parametrize(
    ("words", "is_in_project"),
    [
        ("node build/index.js", True),
        ("bin/server", True),
        ("uv run server", True),
        ("npx -y @scope/files .", True),
        ("npx -y @scope/server.js", False),
        ("python -m server", False),
        ("cmd /c npx -y server", False),
        ("php artisan boost:mcp", True),
        ("uvx mcp-server-git", True),
        ("python tools/mcpserver", True),
        ("npx -y server --config=./a", True),
        ("npx -y server --db-path data/app.db", True),
        ("python -m server ${CONFIG:-config.json}", True),
    ],
)
def test_a_launcher_starts_in_the_project_only_if_its_entry_relies_on_that(tmp_path, words, is_in_project):
    command, *arguments = words.split()
    (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"s": {"command": command, "args": arguments}}}))
    assert ("cwd" in mcp_file.load(tmp_path).entries["mcpServers"].value["s"]) == is_in_project


def test_a_script_of_the_project_runs(rig):
    rig.write("tools/server.py", SOURCE)
    list_servers(rig, s={"type": "stdio", "command": sys.executable, "args": ["tools/server.py", "{}"]})
    assert '"cwd": "${workspaceFolder}"' in rig.lca("trust", "--yes").stdout
    assert json.loads(rig.tool("s__world"))["cwd"] == str(rig.root)
