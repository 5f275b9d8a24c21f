"""Ghost text, by real keys."""

import itertools
import threading

import pytest

from tests.support.chat import host_pid
from tests.support.model_server import Raw, delta, error, say
from tests.support.rig import until

BODY = "total = a + b\n    return total"
NOTE_REFUSAL = """
local host = require('lca.rpc.host')
local call = host.call
function host.call(method, params, callback)
  call(method, params, function(answer, failure)
    vim.g.refused = vim.g.refused or (method == 'ghost_prepare' and answer ~= nil and answer.off)
    callback(answer, failure)
  end)
end
"""


def visible(nvim):
    return nvim.lua("return require('lca.ghost').visible()")


def suggested(nvim):
    until(lambda: visible(nvim), "a suggestion shows")


def holds(nvim, *lines):
    def now():
        return nvim.call("nvim_buf_get_lines", 0, 0, -1, False)

    try:
        until(lambda: now() == list(lines), "the buffer is right", 10)
    finally:
        assert now() == list(lines)


def said(nvim, words):
    return [message for message in nvim.messages if words in message]


@pytest.fixture
def calc(rig, nvim):
    rig.configure(autocomplete={"enabled": True})
    rig.model.default = say("")
    rig.write("calc.py", "def add(a, b):\n")
    nvim.command("edit calc.py")


def enter_insert_mode_and_be_refused(nvim):
    nvim.lua(NOTE_REFUSAL)
    nvim.type("<Esc>A")
    until(lambda: nvim.lua("return vim.g.refused"), "the host refuses")


def test_the_host_decides_for_a_settings_file_that_names_the_option(rig, nvim):
    rig.configure(autocomplete={"enabled": False})
    rig.setup.with_name("config.yaml").write_text("# autocomplete:\n#   enabled: true\n")
    rig.write("calc.py", "x = \n")
    nvim.command("edit calc.py")
    enter_insert_mode_and_be_refused(nvim)
    assert rig.model.requests == []


@pytest.mark.parametrize(("enabled", "message"), [(True, "Ghost text is off"), (False, "Ghost text is on")])
def test_the_first_toggle_reverses_the_setting(rig, nvim, enabled, message):
    rig.configure(autocomplete={"enabled": enabled})
    nvim.command("Lca autocomplete")
    until(lambda: said(nvim, message), "it is switched")
    assert rig.model.requests == []


def test_no_python_starts_until_a_layer_that_counts_names_the_option(rig, nvim):
    rig.configure()
    nvim.lua("require('lca').setup({ autocomplete = { enabled = false } })")
    rig.write(".lca/Config.yaml", "autocomplete:\r  # for the team\r  enabled: true\r".encode("utf-16"))
    nvim.command("edit calc.py")
    nvim.type("ix = <Esc>")
    holds(nvim, "x = ")
    assert not nvim.lua("return package.loaded['lca.rpc.host'] ~= nil") and host_pid(nvim) is None
    rig.lca("trust", "--yes")
    nvim.type("A")
    suggested(nvim)

    # The trust is for other values now, which only the host can tell.
    rig.write(".lca/config.yaml", "autocomplete: {enabled: true}\nautoApprove: true\n")
    enter_insert_mode_and_be_refused(nvim)
    assert len(rig.model.requests) == 1
    nvim.type("<Esc>:Lca autocomplete<CR>")
    until(lambda: said(nvim, "is on, from openai-compatible/scripted"), "it is on")
    nvim.type("A")
    suggested(nvim)
    nvim.type("<Cmd>Lca autocomplete off<CR><Tab>")
    until(lambda: said(nvim, "is off"), "it is off")
    holds(nvim, "x =     ")


@pytest.mark.each_neovim
def test_typing_along_and_accepting_by_word_line_and_all(rig, nvim, calc):
    rig.model.script(say(f"```python\ndef add(a, b):\n    {BODY}\n    # é\tend\n```"))
    nvim.type("o")
    suggested(nvim)
    assert "def add(a, b):\n    total = a + b\n    return total\n    # é end" in nvim.screen()
    assert nvim.look("total = a") != nvim.look("(a, b)")
    for keys, line in ("tot", "tot"), ("<BS>", "to"), ("<M-Right>", "total"), ("<M-Right>", "total ="):
        nvim.type(keys)
        holds(nvim, "def add(a, b):", f"    {line}")
        assert "    total = a + b\n    return total" in nvim.screen()
    nvim.type("<M-Down><CR>ret")
    holds(nvim, "def add(a, b):", "    total = a + b", "    ret")
    assert visible(nvim) and len(rig.model.requests) == 1
    nvim.type("<Tab>")
    holds(nvim, "def add(a, b):", "    total = a + b", "    return total", "    # é\tend")
    nvim.type("<Esc>u")
    holds(nvim, "def add(a, b):", "    total = a + b", "    ret")


def test_the_dot_repeats_what_was_accepted(rig, nvim, calc):
    rig.model.script(say(BODY))
    nvim.type("oto")
    suggested(nvim)
    nvim.type("<Tab>!<Esc>gg.")
    holds(nvim, "def add(a, b):", *["    total = a + b", "    return total!"] * 2)


def test_the_users_keys_come_back(rig, nvim, calc):
    rig.model.default = say("pass")
    nvim.lua("vim.keymap.set('i', '<Tab>', function() return 'MINE' end, { buffer = true, expr = true })")
    nvim.command("inoremap <M-Right> GLOBAL")
    mappings = "return vim.fn.execute('imap <buffer>'):gsub('<Lua %d+', '')"
    before = nvim.lua(mappings)
    for leave in "<C-]>", "<Left>", "<C-c>", "<C-o>", "<Cmd>new<CR>":
        nvim.type("<Esc><Cmd>1wincmd w<CR>o")
        suggested(nvim)
        nvim.type(leave)
        until(lambda: "pass" not in nvim.screen(), f"{leave} hides it")
        nvim.type("<Esc><Esc><Cmd>buffer calc.py | only | silent! 2,$d<CR>")
        holds(nvim, "def add(a, b):")
        assert nvim.lua(mappings) == before
    nvim.type("o")
    suggested(nvim)
    nvim.type("x<Tab><M-Right><Esc>")  # typed ahead, so no event comes between them
    holds(nvim, "def add(a, b):", "    xMINEGLOBAL")

    nvim.command("imap <C-l> <Plug>(lca-ghost-accept)")
    nvim.lua(
        "vim.keymap.set('i', '<C-j>', function() return require('lca.ghost').accept('word') and '' or '?' end,"
        "{ expr = true })"
    )
    for keys, line in ("<Tab>", "MINE"), ("<C-l>", "pass"), ("<C-j>", "pass"), ("<C-]><C-j>", "?"):
        nvim.type("cc")
        suggested(nvim)
        nvim.type(f"{keys}<Esc>")
        holds(nvim, "def add(a, b):", f"    {line}")


def test_a_stale_request_is_hung_up_on_and_never_shown(rig, nvim, calc):
    hung_up = threading.Event()

    def endless():
        try:
            yield from itertools.chain([delta(content="stale")], itertools.cycle([0.02, b": wait\n\n"]))
        finally:
            hung_up.set()

    rig.model.script(lambda _: Raw(endless()), say("fresh"))
    nvim.type("o")
    until(lambda: rig.model.requests, "the model is asked")
    nvim.type("return ")
    until(hung_up.is_set, "the connection closes")
    suggested(nvim)
    assert "return fresh" in nvim.screen() and len(rig.model.requests) == 2
    assert not any("stale" in drawn for _, drawn in nvim.frames)


@pytest.mark.each_neovim
def test_it_gives_way_to_menus(rig, nvim, calc):
    rig.model.default = say("ghostly")
    nvim.command("set completeopt=menuone,noselect")
    nvim.type("o")
    suggested(nvim)
    nvim.type("<Cmd>call complete(col('.'), ['one', 'two'])<CR>")
    until(lambda: "ghostly" not in nvim.screen(), "it hides")
    assert not nvim.call("nvim_buf_get_keymap", 0, "i")
    nvim.type("<C-e>")
    suggested(nvim)
    menu = """
        local open = ...
        package.loaded['blink.cmp'] = { is_menu_visible = function() return open end }
        vim.api.nvim_exec_autocmds('User', { pattern = open and 'BlinkCmpMenuOpen' or 'BlinkCmpMenuClose' })
    """
    nvim.lua(menu, True)
    until(lambda: "ghostly" not in nvim.screen(), "it hides")
    nvim.lua(menu, False)
    suggested(nvim)


def test_it_says_once_why_there_is_nothing(rig, nvim, calc):
    rig.write(".gitignore", "notes.txt\n")
    nvim.command("edit notes.txt | Lca autocomplete on")
    until(lambda: said(nvim, "not here: it is ignored"), "it says so")
    assert not rig.model.fetched
    rig.model.default = error(500, "out of memory")
    nvim.command("edit calc.py")
    nvim.type("o")
    until(lambda: nvim.call("nvim_get_autocmds", {"event": "ModeChanged", "pattern": "*:n"}), "a notice waits")
    nvim.type("a<Esc>")
    until(lambda: said(nvim, "out of memory"), "it says so")
    nvim.type("ob<Esc>")
    rig.configure(provider="claude")
    nvim.type(":Lca autocomplete on<CR>")
    until(lambda: said(nvim, 'set "routing.completion"'), "it says how to get a model")
    assert len(said(nvim, "out of memory")) == len(rig.model.requests) == 1
