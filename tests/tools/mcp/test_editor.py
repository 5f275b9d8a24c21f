"""MCP in a real Neovim."""

from tests.support.chat import idle, shown
from tests.support.mcp import local
from tests.support.model_server import call
from tests.support.rig import until


def test_status_restart_prompts_and_approval(rig, nvim):
    record = rig.outside / "record"
    record.touch()
    rig.configure(mcpServers={"docs": local(offers=["prompts"], record=str(record)), "broken": 3})
    nvim.command("Lca mcp")
    shown(nvim, "docs: connected")
    shown(nvim, "broken: failed")
    nvim.command("Lca mcp restart docs")
    until(lambda: record.read_text().count("prompts/list") == 2, "it has restarted")
    shown(nvim, "docs: connected")
    nvim.type("q")
    nvim.command("LcaChat")
    nvim.type("/")
    shown(nvim, "/docs:review")
    rig.model.script(call("docs__echo", text="hello"))
    nvim.type("docs:review a.py<CR>")
    shown(nvim, '"text": "hello"')
    shown(nvim, "approves this tool")
    shown(nvim, "outside the sandbox")
    nvim.command("LcaApprove")
    idle(nvim)
    assert "Review a.py for bugs." in rig.model.requests[0].text
    assert "hello" in rig.model.requests[-1].results[0]
    nvim.command("LcaSkills")
    shown(nvim, "/commit")
    nvim.type("docs:rev")
    shown(nvim, "/docs:review file [focus]")
