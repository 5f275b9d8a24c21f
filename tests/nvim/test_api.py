"""The Lua API, the status line, the User autocommands and the <Plug> maps."""

import pytest

from tests.support.chat import host_pid, idle, see, told
from tests.support.model_server import error, say
from tests.support.rig import BUGGY, FIX, until

RECORD = """
vim.o.statusline = "[%{v:lua.require'lca'.statusline()}]"
events = {}
vim.api.nvim_create_autocmd('User', { pattern = 'Lca*', callback = function(event)
  if event.match ~= 'LcaStatus' then table.insert(events, { event.match, event.data }) end
end })
"""


@pytest.mark.each_neovim
def test_the_status_line_and_the_autocommands_follow_a_turn(rig, nvim):
    rig.write("calc.py", BUGGY)
    rig.configure(model="50%{1+1}")
    nvim.lua(RECORD)
    nvim.lua("require('lca').hide(); require('lca').stop(); require('lca').status()")
    see(nvim, "[]")
    assert not host_pid(nvim) and nvim.lua("return package.loaded['lca.chat'] == nil")
    with pytest.raises(RuntimeError, match="text: expected a string that is not blank"):
        nvim.lua("require('lca').send(' ')")

    nvim.lua("require('lca').toggle()")
    see(nvim, "[○ 50%{1+1}]")
    rig.model.script(FIX, say("Done."), error(400, "no"))
    nvim.lua("require('lca').send('Mend it')")
    see(nvim, "[● 50%{1+1} · needs approval]")
    nvim.type("<Esc><Plug>(lca-approve)")
    see(nvim, "[● 50%{1+1}]")
    idle(nvim)
    nvim.lua("require('lca').send('Again')")
    see(nvim, "[✗ 50%{1+1}]")
    nvim.lua("require('lca').hide()")

    names = ["Show", "TurnStart", "Approval", "TurnEnd", "TurnStart", "TurnEnd", "Hide"]
    until(lambda: len(nvim.lua("return events")) >= len(names), "all have fired")
    events = nvim.lua("return events")
    assert [name for name, _ in events] == [f"Lca{name}" for name in names]
    edited = [{"path": "calc.py", "change": "edited"}]
    assert events[3][1] == {"tab": 1, "root": str(rig.root), "reason": "finished", "files": edited}
    assert nvim.lua("return require('lca').status()") == {
        "state": "idle",
        "connection": "failed",
        "model": "50%{1+1}",
        "mode": "act",
        "root": str(rig.root),
        "jobs": [],
    }


@pytest.mark.each_neovim
def test_a_failure_that_the_chat_shows_is_no_error_message_which_would_pause_neovim(rig, nvim):
    rig.model.script(error(400, "first"), error(400, "second"))
    nvim.type(":LcaChat<CR>Go<CR>")
    told(nvim, "first")
    idle(nvim)
    assert nvim.call("nvim_get_vvar", "errmsg") == ""
    nvim.lua("require('lca').send('Again'); require('lca').hide()")
    until(lambda: "second" in nvim.call("nvim_get_vvar", "errmsg"), "a hidden chat's failure is an error")
