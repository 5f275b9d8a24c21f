"""The MCP project's own servers. It needs Node 20 and installs from npm, so it runs only when named:

scripts/test tests/tools/mcp/optin_reference.py

Over HTTP the everything server listens on every interface, for the few seconds of its test.
"""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support.model_server import call
from tests.support.rig import until
from tests.tools.mcp.test_schema import assert_acceptable

VERSION = "2026.8.31"


@pytest.fixture(scope="module")
def programs():
    folder = Path(__file__).parents[3] / ".tools" / f"mcp-servers-{VERSION}"
    if not (folder / "node_modules/.bin").is_dir():
        packages = [f"@modelcontextprotocol/server-{name}@{VERSION}" for name in ("filesystem", "everything")]
        options = ["--no-save", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(["npm", "install", "--prefix", folder, *options, *packages], check=True)
    return folder / "node_modules/.bin"


async def connected(chat, **servers):
    chat.serve(**servers)
    await chat.session.mcp().wait_until_idle(60)
    request = await chat.turn()
    for tool in request.body["tools"]:
        assert_acceptable(tool["function"]["parameters"])
    assert not chat.notices
    return request


@pytest.mark.parametrize("sandbox", [False, True])
async def test_filesystem(chat, programs, sandbox):
    path = chat.rig.write("a.txt", "old words\n")
    command = str(programs / "mcp-server-filesystem")
    await connected(chat, fs={"command": command, "args": ["${workspaceFolder}"], "sandbox": sandbox})
    request = await chat.turn(
        call("fs__edit_file", path=str(path), edits=[{"oldText": "old", "newText": "new"}]),
        call("fs__read_text_file", path=str(path), head="1"),
        call("fs__list_directory", path=str(chat.rig.outside)),
    )
    assert request.results[1] == "new words"
    assert "The tool failed: Access denied" in request.results[2]
    await chat.session.timeline.undo(False)
    assert path.read_text() == "old words\n"


@pytest.fixture(params=["stdio", "streamableHttp", "sse"])
def everything(request, programs):
    command = str(programs / "mcp-server-everything")
    transport = request.param
    if transport == "stdio":
        yield {"command": command}
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([command, transport], env={"PATH": os.environ["PATH"], "PORT": str(port)}) as process:
        try:
            until(listening, "it listens", 60)
            yield {"type": transport, "url": f"http://127.0.0.1:{port}/{'sse' if transport == 'sse' else 'mcp'}"}
        finally:
            process.kill()


async def test_everything(chat, everything):
    await connected(chat, all=everything)
    cases = {
        "is 5": call("all__get-sum", a=2, b=3),
        "bytes of image/png": call("all__get-tiny-image"),
        "temperature": call("all__get-structured-content", location="Chicago"),
        "[The resource demo://": call("all__get-resource-links", count=2),
        "completed": call("all__trigger-long-running-operation", duration=0.2, steps=2),
        "The tool failed": call("all__get-sum", a="two", b=3),
        "{resourceId}": call("read_mcp_resource", server="all"),
        "Resource 1": call("read_mcp_resource", server="all", uri="demo://resource/dynamic/text/1"),
    }
    for wanted, result in zip(cases, (await chat.turn(*cases.values())).results, strict=True):
        assert wanted in result
    assert "weather in Oslo" in (await chat.turn(text="/all:args-prompt Oslo")).text
    assert "Last error" not in chat.report


async def test_the_everything_servers_form_and_roots(chat, programs):
    async def answer(question=None):
        if "Send" in question.choices:
            return "Send"
        if "`default`" in question.text:
            return "default"
        return "skip" if "skip" in f"{question.text} {question.choices}".lower() else "Ann"

    chat.is_attended = True
    chat.ask_for_text = answer
    request = await connected(chat, all={"command": str(programs / "mcp-server-everything")})
    assert 'The MCP server "all" says how to use it' in request.text
    assert "Name: Ann" in await chat.tool("all__trigger-elicitation-request")
    assert chat.rig.root.as_uri() in await chat.tool("all__get-roots-list")
