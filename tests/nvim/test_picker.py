"""Pickers and prompts, driven by keys. `Contract` is what every back end with keys must do."""

import pytest

from tests.support.rig import until

PRELUDE = """
vim.o.showmode = false
vim.api.nvim_buf_set_lines(0, 0, -1, false, { 'the earlier window' })
vim.cmd('vsplit | wincmd l')
vim.api.nvim_win_set_cursor(0, { 1, 4 })
picker, origin, calls = require('lca.picker'), vim.api.nvim_get_current_win(), {}

function record(name)
  return function(answer)
    local back = vim.api.nvim_get_current_win() == origin and #vim.api.nvim_list_wins() == 2
    local settled = back and vim.fn.mode(1) == 'n'
    local value = type(answer) == 'table' and answer.text or answer
    table.insert(calls, ('%s:%s%s'):format(name, tostring(value), settled and '' or ' (unsettled)'))
  end
end

function items(...)
  return vim.tbl_map(function(text) return { text = text } end, { ... })
end

function pick(spec)
  picker.pick(vim.tbl_extend('keep', spec or {}, {
    title = 'Fruit',
    items = items('cherry', 'apple', 'banana'),
    on_choice = record('choice'),
    on_cancel = record('cancel'),
  }))
end

actions = {
  { key = '<C-r>', label = 'rename', run = record('rename') },
  { key = '<C-a>', label = 'new', run = record('new'), global = true },
}

asked, answers = {}, {}
function live(spec)
  local function search(query, show)
    table.insert(asked, query)
    answers[query] = show
  end
  pick(vim.tbl_extend('keep', spec or {}, { items = {}, search = search, empty = 'Name a fruit', actions = actions }))
end
"""
PREVIEW = "{ preview = function(item, show) show({ 'about ' .. item.text }) end }"
HOSTILE = r"""{
  title = '100%{1}\n\0\255 title',
  items = {
    { text = 'one\ntwo\0%s%{1}\255\27[31m', detail = 'a\nb\0\255' },
    { text = ('漢字'):rep(900), detail = ('é'):rep(300) },
    { text = '' },
  },
  preview = function(_, show) show({ 'first\nsecond\0\255', 'vim: set shiftwidth=7:' }, '../x | y') end,
}"""


def prepare(nvim, backend):
    nvim.lua("vim.g.lca = vim.tbl_extend('force', vim.g.lca, { picker = ... })", backend)
    nvim.lua(PRELUDE)


def see(nvim, text):
    until(lambda: text in nvim.screen(), f"{text!r} is on the screen")


def calls(nvim, count=1):
    until(lambda: len(nvim.lua("return calls")) >= count, "the callback has run")
    return nvim.lua("return calls")


def mode(nvim):
    return nvim.call("nvim_get_mode")["mode"]


def resize(nvim, columns, lines):
    nvim.call("nvim_ui_try_resize", columns, lines)
    until(lambda: nvim.lua("return { vim.o.columns, vim.o.lines }") == [columns, lines], "the screen is resized")


def census(nvim):
    return nvim.lua("return { vim.api.nvim_list_bufs(), vim.api.nvim_list_wins(), #vim.api.nvim_get_autocmds({}) }")


def answer(nvim, query, *texts, note=None):
    until(lambda: nvim.lua("return answers[...] ~= nil", query), f"{query!r} is searched for")
    nvim.lua("local query, texts, note = ...; answers[query](items(unpack(texts)), note)", query, texts, note or "")


class LiveContract:
    def test_a_live_list_follows_the_query(self, nvim):
        nvim.lua("""live({ query = 'fr', nowrap = true, preview = function(item, show)
          show({ 'about ' .. item.text .. (' word'):rep(60) .. ' ending' })
        end })""")
        assert nvim.lua("return asked") == ["fr"]
        answer(nvim, "fr", "plum", "fr", note="Indexing: 5%")
        see(nvim, "Indexing: 5%")
        see(nvim, "about plum")
        assert "ending" not in nvim.screen()

        nvim.type("uit")
        until(lambda: nvim.lua("return asked[#asked]") == "fruit", "the new text is searched for")
        answer(nvim, "fr", "stale")
        assert "plum" in nvim.screen()
        answer(nvim, "fruit", "pear", "lime")
        see(nvim, "about pear")
        assert "Indexing" not in nvim.screen()
        answer(nvim, "fruit", "mango", "lime", "pear")
        see(nvim, "about mango")
        nvim.type("<C-n>")
        see(nvim, "about lime")
        answer(nvim, "fruit", "mango", "lime", "pear", note="Nearly done")
        see(nvim, "Nearly done")
        nvim.type("<CR>")
        assert calls(nvim) == ["choice:lime"]
        answer(nvim, "fruit", "stale")
        assert not [drawn for _, drawn in nvim.frames if "stale" in drawn]

    def test_a_key_waits_for_the_answer_to_the_typed_text(self, nvim):
        nvim.command("set notimeout")
        nvim.lua("live()")
        see(nvim, "Name a fruit")
        nvim.type("a")
        answer(nvim, "a")
        see(nvim, "No matches")
        nvim.type("<CR>b")
        answer(nvim, "ab", "plum")
        see(nvim, "plum")
        nvim.type("<BS><BS>")
        see(nvim, "Name a fruit")
        until(lambda: "plum" not in nvim.screen(), "the list is empty")
        nvim.type("c")
        answer(nvim, "c", "older")
        see(nvim, "older")
        nvim.type(" '$(x)<C-r>")
        answer(nvim, "c '$(x)", "newer", "other")
        assert calls(nvim) == ["rename:newer"]
        assert "" not in nvim.lua("return asked")


class Contract(LiveContract):
    def test_the_given_order_holds_without_a_query(self, nvim):
        nvim.lua("pick()")
        see(nvim, "> cherry")
        nvim.type("<C-n>")
        see(nvim, "> apple")
        nvim.type("<CR>")
        assert calls(nvim) == ["choice:apple"]
        assert nvim.call("nvim_win_get_cursor", 0) == [1, 4]

    def test_a_fuzzy_query_narrows_the_list(self, nvim):
        nvim.lua("pick()")
        nvim.type("bna")
        see(nvim, "> banana")
        assert "cherry" not in nvim.screen()
        nvim.type("<CR>")
        assert calls(nvim) == ["choice:banana"]

    def test_the_prompt_can_start_with_a_query(self, nvim):
        nvim.lua("pick({ query = 'bn' })")
        see(nvim, "> banana")
        nvim.type("a")
        see(nvim, "> bna")

    @pytest.mark.each_neovim
    def test_ties_keep_the_given_order(self, nvim):
        nvim.lua("pick({ items = items('other', 'note z', 'note a', 'note m') })")
        nvim.type("note")
        see(nvim, "> note z")

    @pytest.mark.parametrize("keys", ["<C-c>", "<Esc><Esc>"])
    def test_cancelling(self, nvim, keys):
        nvim.lua("pick()")
        see(nvim, "> cherry")
        nvim.type(keys)
        assert calls(nvim) == ["cancel:nil"]
        assert nvim.call("nvim_win_get_cursor", 0) == [1, 4]

    @pytest.mark.parametrize("command", ["close!", "bwipeout!", "call win_gotoid(luaeval('origin'))"])
    def test_losing_the_window_cancels(self, nvim, command):
        before = census(nvim)
        nvim.lua(f"pick({PREVIEW})")
        see(nvim, "about cherry")
        nvim.command(command)
        assert calls(nvim) == ["cancel:nil"]
        assert census(nvim)[:2] == before[:2]
        assert nvim.call("nvim_win_get_cursor", 0) == [1, 4]

    def test_the_focus_stays_where_it_was_taken(self, nvim):
        nvim.lua("pick()")
        see(nvim, "> cherry")
        nvim.command("tabnew")
        assert len(calls(nvim)) == 1
        assert nvim.lua("return { vim.fn.tabpagenr(), #vim.api.nvim_list_wins() }") == [2, 3]

    def test_an_action_is_shown_and_gets_the_item(self, nvim):
        nvim.command("set notimeout")
        nvim.lua("pick({ actions = actions })")
        see(nvim, "<C-r> rename  <C-a> new")
        see(nvim, "> cherry")
        nvim.type("<C-r>")
        assert calls(nvim) == ["rename:cherry"]

    def test_only_a_global_action_works_on_an_empty_list(self, nvim):
        nvim.lua("pick({ items = {}, empty = 'No fruit yet', actions = actions })")
        see(nvim, "No fruit yet")
        nvim.type("<C-r><CR><C-a>")
        assert calls(nvim) == ["new:nil"]

    def test_a_callback_can_start_insert_mode(self, nvim):
        nvim.lua("pick({ on_choice = function() vim.cmd.startinsert() end })")
        see(nvim, "> cherry")
        nvim.type("<CR>much ")
        see(nvim, "the much earlier window")
        assert mode(nvim) == "i"

    def test_a_callback_can_open_another_picker(self, nvim):
        nvim.lua("pick({ on_choice = function() pick({ items = items('red', 'green') }) end })")
        see(nvim, "> cherry")
        nvim.type("<CR>gr")
        see(nvim, "> green")
        nvim.type("<CR>")
        assert calls(nvim) == ["choice:green"]

    def test_a_second_picker_cancels_the_first(self, nvim):
        nvim.lua("pick()")
        see(nvim, "> cherry")
        nvim.lua("pick({ items = items('red', 'green') })")
        nvim.type("gr")
        see(nvim, "> green")
        nvim.type("<CR>")
        assert calls(nvim, 2) == ["cancel:nil", "choice:green"]

    @pytest.mark.parametrize("keys", ["i", "v", "i<C-o>"])
    def test_opening_from_another_mode(self, nvim, keys):
        nvim.lua("vim.keymap.set({ 'n', 'i', 'x' }, '<F2>', function() pick() end)")
        nvim.type(f"{keys}<F2>app")
        see(nvim, "> apple")
        nvim.type("<CR>")
        assert calls(nvim) == ["choice:apple"]
        assert nvim.call("nvim_get_current_line") == "the earlier window"

    def test_late_previews_are_dropped(self, nvim):
        nvim.lua("shows = {}; pick({ preview = function(item, show) shows[item.text] = show end })")
        until(lambda: nvim.lua("return shows.cherry ~= nil"), "a preview is asked for")
        nvim.type("<C-n>")
        until(lambda: nvim.lua("return shows.apple ~= nil"), "the next preview is asked for")
        nvim.lua("vim.uv.new_timer():start(0, 0, function() shows.apple({ 'fresh' }) end)")
        see(nvim, "fresh")
        nvim.lua("shows.cherry({ 'stale' })")
        assert "stale" not in nvim.screen()
        nvim.type("<CR>")
        calls(nvim)
        nvim.lua("shows.apple({ 'stale' })")
        assert "stale" not in nvim.screen()

    def test_the_preview_is_capped_has_syntax_and_scrolls(self, nvim):
        nvim.lua("""pick({ preview = function(_, show)
          show(vim.tbl_map(function(n) return ('row(%d)'):format(n) end, vim.fn.range(1, 50000)), 'lua')
        end })""")
        see(nvim, "row(1)")
        assert nvim.lua("""for _, buf in ipairs(vim.api.nvim_list_bufs()) do
          if vim.bo[buf].syntax == 'lua' then return { vim.bo[buf].filetype, vim.api.nvim_buf_line_count(buf) } end
        end""") == ["", 1001]
        # The keys are repeated because Telescope may draw its first preview twice.
        until(lambda: nvim.type("<C-d>") or "row(1)" not in nvim.screen(), "the preview scrolls down")
        until(lambda: nvim.type("<C-u>") or "row(1)" in nvim.screen(), "the preview scrolls up")
        nvim.type("<C-d><C-d><C-d><C-n>")
        see(nvim, "> apple")
        see(nvim, "row(1)")
        assert mode(nvim) == "i"

    def test_hostile_text(self, nvim):
        nvim.lua(f"pick({HOSTILE})")
        see(nvim, "> one two %s%{1}<ff> [31m")
        see(nvim, "a b <ff>")
        see(nvim, "100%{1}  <ff> title")
        see(nvim, "second^@<ff>")
        nvim.type("字")
        see(nvim, "> 漢字")
        assert not nvim.lua(
            "return vim.iter(vim.api.nvim_list_bufs()):any(function(b) return vim.bo[b].shiftwidth == 7 end)"
        )

    @pytest.mark.parametrize(("keys", "answer"), [("<CR>", "false"), ("<C-c>", "false"), ("<C-n><CR>", "true")])
    def test_confirm(self, nvim, keys, answer):
        nvim.lua("picker.confirm('Really?', 'Delete', record('sure'))")
        see(nvim, "> Cancel")
        nvim.type(keys)
        assert calls(nvim) == [f"sure:{answer}"]


class TestBuiltin(Contract):
    def test_an_interrupt_cancels(self, nvim):
        nvim.lua("pick()")
        see(nvim, "> cherry")
        nvim.interrupt()
        assert calls(nvim) == ["cancel:nil"]

    @pytest.fixture(autouse=True)
    def backend(self, nvim):
        prepare(nvim, "auto")

    @pytest.mark.parametrize(
        ("keys", "chosen"),
        [("ban", "banana"), ("<Up>", "banana"), ("<Down><Down><C-p>", "apple"), ("zz<C-w>", "cherry")],
    )
    def test_keys_typed_ahead(self, nvim, keys, chosen):
        nvim.type(f":lua pick()<CR>{keys}<CR>")
        assert calls(nvim) == [f"choice:{chosen}"]

    def test_a_long_path_keeps_its_file_name(self, nvim):
        folders, words = "src/" + "漢字/deep/" * 40, "Mend a/b and " * 40
        nvim.lua("pick({ items = items(...) })", folders + "name.py", folders + "my notes.md:12", words + "more")
        see(nvim, "/deep/name.py")
        screen = nvim.screen()
        assert "/deep/my notes.md:12" in screen and screen.count("src/漢字") == 2 and "more" not in screen

    def test_matches_are_counted_and_highlighted(self, nvim):
        nvim.lua("pick({ items = { { text = 'abcXYZ', detail = 'today' }, { text = 'other' } } })")
        see(nvim, "2/2")
        nvim.type("xz")
        see(nvim, "1/2")
        assert nvim.look("XYZ") == nvim.look("Z ") != nvim.look("YZ") == nvim.look("abc") != nvim.look("today")
        nvim.type("q<CR>")
        see(nvim, "No matches")
        assert not nvim.lua("return calls")

    def test_a_live_list_is_debounced_steady_and_keeps_the_selection(self, nvim):
        heights = "return vim.tbl_map(vim.api.nvim_win_get_height, vim.api.nvim_list_wins())"
        before = census(nvim)
        nvim.lua("live()")
        at_first = nvim.lua(heights)
        assert at_first[2:].count(1) == 1
        nvim.type("a<Down>b<Down>c ")
        answer(nvim, "abc", "plum", "pear")
        assert nvim.lua("return asked") == ["abc"]
        assert nvim.lua(heights) == at_first
        nvim.type("<C-n>")
        see(nvim, "> pear")
        answer(nvim, "abc", "lime", "plum", "pear")
        see(nvim, "lime")
        see(nvim, "> pear")

        nvim.type("d<CR>e")
        answer(nvim, "abc de", "mango")
        see(nvim, "> mango")
        nvim.type("f<CR><Esc>")
        answer(nvim, "abc def", "late")
        assert calls(nvim) == ["cancel:nil"]
        assert census(nvim) == before

        nvim.lua("live({ query = 'a\\nb', search = function(query) error(('no '):rep(60) .. query, 0) end })")
        see(nvim, "The search failed: no no")
        see(nvim, "no a b")

    def test_nothing_is_left_behind(self, nvim):
        before = census(nvim)
        nvim.lua(f"pick({PREVIEW})")
        nvim.type("a<CR>")
        calls(nvim)
        assert census(nvim) == before

    @pytest.mark.each_neovim
    def test_a_query_is_not_an_unsaved_change(self, nvim):
        nvim.lua("pick()")
        nvim.type("ban")
        see(nvim, "1/3")
        assert not nvim.lua("return vim.bo.modified")
        nvim.command("close")
        assert calls(nvim) == ["cancel:nil"]

    def test_a_diff_behind_it_is_undisturbed(self, nvim):
        nvim.command("only | vertical diffsplit other")
        before = nvim.diff()
        nvim.lua(f"pick({PREVIEW})")
        see(nvim, "about cherry")
        assert nvim.diff() == before
        nvim.type("<Esc>")
        calls(nvim)
        assert nvim.diff() == before

    def test_closing_the_list_cancels(self, nvim):
        nvim.lua("pick()")
        nvim.lua("""for _, win in ipairs(vim.api.nvim_list_wins()) do
          if not vim.api.nvim_win_get_config(win).focusable then vim.api.nvim_win_close(win, true) end
        end""")
        assert calls(nvim) == ["cancel:nil"]

    def test_it_follows_the_size_of_the_screen(self, nvim):
        nvim.lua(f"pick({PREVIEW})")
        for size, previewed in [((80, 24), True), ((30, 9), False), ((12, 3), False), ((160, 40), True)]:
            resize(nvim, *size)
            see(nvim, "> cherry")
            assert ("about cherry" in nvim.screen()) == previewed
        nvim.type("<CR>")
        assert calls(nvim) == ["choice:cherry"]

    def test_only_the_rows_in_view_are_drawn(self, nvim):
        nvim.lua("pick({ items = vim.tbl_map(function(n) return { text = 'item ' .. n } end, vim.fn.range(1, 5000)) })")
        nvim.type("<Up>")
        see(nvim, "> item 5000")
        assert max(text.count("\n") for text in nvim.shown()) < 50
        nvim.type("4321")
        see(nvim, "1/5000")
        see(nvim, "> item 4321")

    def test_a_failed_preview_is_reported_in_its_pane(self, nvim):
        nvim.lua("pick({ preview = function() error('unreadable', 0) end })")
        see(nvim, "unreadable")

    def test_a_long_question_is_shown_in_full(self, nvim):
        resize(nvim, 80, 24)
        nvim.lua("picker.confirm(('word '):rep(40) .. 'ending?', 'Yes', record('sure'))")
        see(nvim, "ending?")

    def test_the_command_line_window_cancels(self, nvim):
        nvim.type("q:<Cmd>lua pick()<CR>")
        assert calls(nvim)[0].startswith("cancel")
        nvim.type(":quit<CR>")

    def test_it_closes_even_if_the_typeahead_is_discarded(self, nvim):
        nvim.lua("pick()")
        nvim.lua("vim.cmd.close(); while vim.fn.getchar(0) ~= 0 do end")
        assert calls(nvim) == ["cancel:nil"]


def test_a_missing_telescope_falls_back_with_a_warning(nvim):
    prepare(nvim, "telescope")
    nvim.lua("pick()")
    see(nvim, "> cherry")
    assert any("not installed" in message for message in nvim.messages)


class TestInput:
    @pytest.fixture(autouse=True)
    def backend(self, nvim):
        prepare(nvim, "builtin")

    @pytest.mark.parametrize(
        ("keys", "answer"),
        [("er<CR>", "older"), ("<BS><CR>", "ol"), ("<C-u><CR>", ""), ("<Home>b<CR>", "bold"), ("x<Esc>", "nil")],
    )
    def test_editing(self, nvim, keys, answer):
        before = census(nvim)
        nvim.lua("picker.input({ title = 'Name', default = 'old' }, record('name'))")
        see(nvim, "> old")
        nvim.type(keys)
        assert calls(nvim) == [f"name:{answer}"]
        assert census(nvim) == before

    def test_pasted_lines_are_joined(self, nvim):
        nvim.lua("picker.input({ title = 'Name' }, record('name'))")
        nvim.call("nvim_paste", "one\ntwo\n", True, -1)
        see(nvim, "> one two")
        nvim.type("s<CR>")
        assert calls(nvim) == ["name:one twos"]

    @pytest.mark.parametrize(("keys", "answer"), [("<CR>", "QQQZZZ"), ("<Esc>", "nil"), ("<C-\\><C-n>", "nil")])
    @pytest.mark.each_neovim
    def test_a_secret_leaves_no_trace(self, nvim, rig, keys, answer):
        nvim.lua("picker.input({ title = 'Key', secret = true }, record('key'))")
        nvim.type("QQQ")
        see(nvim, "> *** ")
        nvim.call("nvim_paste", "ZZZ\n", True, -1)
        see(nvim, "> ****** ")
        nvim.type(keys)
        assert calls(nvim) == [f"key:{answer}"]
        nvim.type(".i<C-o>.<Esc>")
        shada = rig.home / "shada"
        nvim.command(f"set shada='100 shadafile={shada} | wshada")
        traces = [
            nvim.lua("return vim.fn.execute('registers')"),
            nvim.screen(),
            shada.read_text(errors="replace"),
            *(drawn for _, drawn in nvim.frames),
        ]
        assert not [trace for trace in traces if "QQ" in trace or "ZZ" in trace]

    def test_a_secret_wider_than_the_prompt_stays_masked(self, nvim):
        nvim.lua("picker.input({ title = 'Key', secret = true }, record('key'))")
        nvim.call("nvim_paste", "Q" * 300, True, -1)
        see(nvim, "*" * 20)
        nvim.type("<CR>")
        assert calls(nvim) == ["key:" + "Q" * 300]
        assert not [drawn for _, drawn in nvim.frames if "Q" in drawn]


class TestSelect:
    @pytest.fixture(autouse=True)
    def backend(self, nvim):
        prepare(nvim, "select")
        nvim.lua("""
          vim.ui.select = function(options, opts, on_choice)
            offered = { opts.prompt, unpack(vim.tbl_map(opts.format_item, options)) }
            answer = function(index) on_choice(options[index], index) end
          end
          vim.ui.input = function(opts, on_confirm) on_confirm(opts.prompt .. opts.default) end
        """)

    def test_items_are_offered(self, nvim):
        nvim.lua(r"pick({ items = { { text = 'a\nb', detail = 'today' }, { text = 'c' } } })")
        assert nvim.lua("return offered") == ["Fruit", "a b  (today)", "c"]
        nvim.lua("answer(2); answer(nil)")
        assert calls(nvim) == ["choice:c"]

    @pytest.mark.parametrize(("second", "call"), [("1", "choice:apple"), ("2", "rename:apple"), ("nil", "cancel:nil")])
    def test_item_actions_are_a_second_question(self, nvim, second, call):
        nvim.lua("pick({ actions = actions }); answer(2)")
        assert nvim.lua("return offered") == ["apple", "open", "rename"]
        nvim.lua(f"answer({second})")
        assert calls(nvim) == [call]

    def test_global_actions_are_entries(self, nvim):
        nvim.lua("pick({ items = {}, empty = 'none yet', actions = actions }); answer(1)")
        assert nvim.lua("return offered") == ["Fruit: none yet", "[new]"]
        assert calls(nvim) == ["new:nil"]

    def test_nothing_to_offer_cancels(self, nvim):
        nvim.lua("pick({ items = {}, empty = 'none yet' })")
        assert calls(nvim) == ["cancel:nil"]
        until(lambda: "Fruit: none yet" in nvim.messages, "the user is told")

    def test_a_search_is_asked_for_and_made_once(self, nvim):
        nvim.lua("vim.ui.input = function(_, on_confirm) on_confirm(typed) end; live(); typed = ' ripe '; live()")
        answer(nvim, "ripe", "plum", note="Indexing")
        answer(nvim, "ripe", "late")
        assert nvim.lua("return offered") == ["Fruit: ripe (Indexing)", "plum", "[new]"]
        nvim.lua("answer(1); answer(1); live({ query = 'old' }); live({ query = 'new' })")
        answer(nvim, "new")
        answer(nvim, "old", "stale")
        assert nvim.lua("return offered") == ["Fruit: new: No matches", "[new]"]
        assert nvim.lua("return asked") == ["ripe", "old", "new"]
        assert calls(nvim) == ["cancel:nil", "choice:plum", "cancel:nil"]

    def test_only_a_secret_avoids_vim_ui_input(self, nvim):
        nvim.lua("picker.input({ title = 'Name', default = 'old' }, record('name'))")
        nvim.lua("picker.input({ title = 'Key', secret = true }, record('key'))")
        nvim.type("abc<CR>")
        assert calls(nvim, 2) == ["name:Name: old", "key:abc"]
