"""A hung MCP server, as the user sees it. tests/mcp has the server's own life."""

from tests.faults.fronts import LONG, neovim_first, opened
from tests.support.mcp import local
from tests.support.model_server import call
from tests.support.rig import alive, until


@neovim_first
def test_hung_at_its_start_in_a_call_and_at_its_end(rig, front):
    marker = str(rig.outside / "never")
    with opened(front, rig) as chat:
        rig.configure(mcpServers={"s": local({"timeout": 0.3}, gate=marker, stubborn=True)})
        shown = chat.send("Remember quince")
        assert '"s" is not available' in shown and "no answer in 0.3 s" in shown and "lca mcp" in shown
        assert "All done." in shown
        rig.configure(mcpServers={"s": local({"timeout": 2}, marker=marker, stubborn=True)})
        # Waiting for the restart takes as long again.
        shown = chat.send("Go on", call("s__freeze"), *[call("s__echo", text="back")] * LONG)
        assert "no answer in 2 s" in shown and "All done." in shown and "quince" in rig.model.requests[-1].text
        assert not LONG or "back" in rig.model.requests[-1].results[-1]
    until(lambda: not alive(marker), "the server and its child have ended")
