"""`:help lca` names all that the running plugin offers."""

import re

from tests.support.chat import idle, see
from tests.support.editor import PLUGIN
from tests.support.model_server import say
from tests.support.review import THREE_HUNKS, press, step, text, write
from tests.support.rig import until
from tests.support.teams import play, team

HELP = (PLUGIN / "doc/lca.txt").read_text()
TAGS = set(re.findall(r"(?<!\S)\*([^\s*|]+)\*(?!\S)", HELP))
KEYS_IN_VIEW = """
local keys = {}
for _, win in ipairs(vim.api.nvim_tabpage_list_wins(0)) do
  local buf = vim.api.nvim_win_get_buf(win)
  for _, mode in ipairs({ 'n', 'x', 'i' }) do
    for _, map in ipairs(vim.api.nvim_buf_get_keymap(buf, mode)) do
      -- The picker's other maps only switch off what makes no sense in one line.
      if map.callback and vim.startswith(debug.getinfo(map.callback, 'S').source, '@' .. ...) then
        table.insert(keys, map.lhs)
      end
    end
  end
end
return keys
"""


def words_under(tag):
    """From that tag to the end of its section, or to the next line of tags alone."""
    part = re.split(r"\n(?:=+|(?: +\*\S+\*)+)\n", HELP.split(f"*{tag}*")[1])[0]
    return {word.rstrip(",.") or word for word in re.split(r'[\s`]+|\["x]', part)}


def completions(nvim, line, kind="cmdline"):
    return nvim.call("nvim_call_function", "getcompletion", [line, kind])


def test_commands_maps_options_and_functions(nvim):
    subcommands = completions(nvim, "Lca ")
    maps = nvim.lua("return vim.tbl_map(function(map) return map.lhs end, vim.fn.maplist())")
    options = nvim.lua(
        """
        local config = require('lca.config')
        for at = 1, debug.getinfo(config.settings, 'u').nups do
          local name, value = debug.getupvalue(config.settings, at)
          if name == 'CHECKS' then return vim.tbl_keys(value) end
        end
        """
    )
    modules = {name: nvim.lua("return vim.tbl_keys(require(...))", name) for name in ("lca", "lca.ghost")}
    offered = {
        r":Lca[A-Z]*\w*": {f":{name}" for name in completions(nvim, "Lca", "command")},
        r":Lca-.*": {f":Lca-{name}" for name in subcommands},
        r"<Plug>.*": {lhs for lhs in maps if lhs.startswith("<Plug>(lca")},
        r"vim\.g\.lca\..*": {f"vim.g.lca.{name}" for name in options},
        r"lca\..*\(\)": {f"{module}.{name}()" for module in modules for name in modules[module]},
    }
    for pattern, names in offered.items():
        assert names == {tag for tag in TAGS if re.fullmatch(pattern, tag)}

    entries = re.split(r"\n(?=\n|  \w)", HELP)
    for name in subcommands:
        at = next(at for at, entry in enumerate(entries) if f"*:Lca-{name}*" in entry)
        missing = [word for word in completions(nvim, f"Lca {name} ") if word not in entries[at]]
        assert not missing, f":Lca {name} also takes {missing}"

    links = set(re.findall(r"(?<![\w`])\|([^\s|]+)\|", HELP)) - TAGS
    assert links and [link for link in links if link not in completions(nvim, link, "help")] == []
    assert [line for line in HELP.splitlines() if len(re.sub(r"[*|`]", "", line)) > 78] == []


def test_keys_highlight_groups_and_autocommands(rig, nvim):
    def keys_are_under(*tags, among):
        until(lambda: among in nvim.lua(KEYS_IN_VIEW, str(PLUGIN)), f"{among} is mapped")
        keys = {re.sub(r"^<C-(.)>$", r"CTRL-\1", key) for key in nvim.lua(KEYS_IN_VIEW, str(PLUGIN))}
        assert keys - set().union(*map(words_under, tags)) == set()

    nvim.lua("fired = {}; vim.api.nvim_create_autocmd('User', { callback = function(e) fired[e.match] = true end })")
    rig.write("a.txt", text())
    nvim.command("edit a.txt")
    step(rig, nvim, write("a.txt", THREE_HUNKS), write("b.txt", "new\n"))
    keys_are_under("lca-keys", "lca-review", among="]f")
    press(nvim, "go")
    keys_are_under("lca-keys", "lca-review", among="g?")
    nvim.command("LcaApprove all")
    idle(nvim)
    keys_are_under("lca-keys", among="gr")

    team(rig, "a")
    play(rig)
    nvim.command("Lca team t Go")
    see(nvim, "t finished")
    nvim.command("Lca toggle")
    keys_are_under("lca-team-view", among="p")
    nvim.command("wincmd t | only")

    for name, key in ("sessions", "<C-X>"), ("models", "<C-R>"), ("search", "<C-Q>"):
        nvim.command(f"Lca {name}")
        keys_are_under("lca-picker", among=key)
        nvim.type("<Esc>")
        until(lambda: not nvim.lua(KEYS_IN_VIEW, str(PLUGIN)), "the picker closes")

    rig.model.default = say("Nothing to do.")
    nvim.command("Lca task Look")
    until(lambda: nvim.lua("return fired.LcaTask"), "the task ends")

    rig.configure(autocomplete={"enabled": True})
    rig.model.default = say("more")
    nvim.command("Lca autocomplete on")
    nvim.type("o")
    keys_are_under("lca-ghost", among="<Tab>")

    groups = {f"hl-{name}" for name in nvim.call("nvim_get_hl", 0, {}) if name.startswith("Lca")}
    assert groups == {tag for tag in TAGS if tag.startswith("hl-")}
    assert set(nvim.lua("return fired")) == {tag for tag in TAGS if tag.startswith("Lca")}
