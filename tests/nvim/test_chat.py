"""The chat in a real Neovim."""

import re
import threading

import pytest

from tests.support.chat import ask, draft, go_on, idle, shown, talk_forever, transcript
from tests.support.model_server import DONE, Raw, call, delta, error, say
from tests.support.rig import BUGGY, FIX, alive, until


def test_text_streams_and_stop_ends_the_turn(rig, nvim):
    hung_up = talk_forever(rig)
    nvim.command("LcaChat Hello")
    until(lambda: nvim.shows("early words"), "the first words show")
    nvim.command("LcaStop")
    until(hung_up.is_set, "the request is dropped", seconds=5)
    rig.model.script(say("second answer"))
    go_on(nvim, "Again")
    until(lambda: nvim.shows("second answer"), "the next turn runs", seconds=10)


@pytest.mark.each_neovim
def test_finished_blocks_are_highlighted_while_the_answer_streams(rig, nvim):
    text = 'Humdrum and **weighty** words.\n\n```lua\nlocal gadget = "quoted"\n```\n\nAnd next'
    rig.model.script(Raw([delta(content=text), 60.0, delta("stop"), DONE]))
    nvim.command("LcaChat Hello")

    def differ(*words):
        return len({nvim.look(word) for word in words} - {None}) == len(words)

    until(lambda: differ("Humdrum", "weighty"), "the markdown is highlighted")
    until(lambda: differ("gadget", "quoted"), "the code is highlighted as Lua")


def test_settings_are_read_for_each_request(rig, nvim):
    rig.model.script(say("one done"), say("two done"))
    nvim.command("LcaChat One")
    until(lambda: nvim.shows("one done"), "the first turn ends")
    rig.configure(model="another")
    go_on(nvim, "Two")
    until(lambda: nvim.shows("two done"), "the second turn ends")
    assert rig.model.requests[-1].body["model"] == "another"


@pytest.mark.each_neovim
def test_a_language_without_a_parser_is_highlighted_across_a_long_fence(rig, nvim):
    code = 'gadget = 1\n"""' + "\nfiller" * 25 + '\ninside\n"""\nreturn widget'
    ask(rig, nvim, say(f"```py\n{code}\n```"))
    until(lambda: len({nvim.look(word) for word in ("gadget", "inside", "return")}) == 3, "the code is highlighted")
    assert nvim.look("inside") == nvim.look("filler") and nvim.look("widget") == nvim.look("gadget")


def plan(*statuses):
    return call("update_plan", steps=[{"text": f"Step {n}", "status": status} for n, status in enumerate(statuses)])


@pytest.mark.each_neovim
def test_a_whole_turn_reads_as_cards_and_a_saved_one_reads_the_same(rig, nvim):
    rig.configure(autoApprove=True)
    rig.write("calc.py", BUGGY)
    steps = plan("in_progress", "pending", "pending"), FIX, plan("done", "in_progress", "pending")
    ask(rig, nvim, *steps, call("execute_command", command="echo $((6*7))"), say("\nMended.\n\n"))
    expected = """
▌ Go

▸ ✓ Edit calc.py · +1 -1

Plan
☑ Step 0
◐ Step 1
☐ Step 2

▸ ✓ Run echo $((6*7)) · exit 0

Mended.

✓ Task Completed
  edited  calc.py +1 -1
  ran     1 command · exit 0"""
    assert transcript(nvim).partition("\n")[2] == expected
    nvim.command("Lca new")
    assert "Mended" not in transcript(nvim)
    nvim.command("LcaSessions")
    shown(nvim, "just now")
    nvim.type("<CR>")
    until(lambda: transcript(nvim).partition("\n")[2] == expected, "the saved chat shows")
    nvim.type("<Esc><C-w>kgg/Run<CR><CR>")
    shown(nvim, "· exit 0\n    42\n")
    nvim.type("jza")
    until(lambda: transcript(nvim).partition("\n")[2] == expected, "the card is closed")


def test_a_command_shows_live_output_and_stop_ends_it(rig, nvim):
    rig.configure(autoApprove=True)
    rig.model.script(call("execute_command", command=f"echo live-$((6*7)); sleep 100; : {rig.root}"))
    nvim.command("LcaChat Go")
    shown(nvim, "live-42")
    until(lambda: re.search("Working [1-9]", nvim.screen()), "the seconds are counted")
    nvim.command("LcaStop")
    idle(nvim)
    assert not alive(f": {rig.root}") and "■ Stopped" in transcript(nvim)
    ask(rig, nvim)
    assert "live-42" in rig.model.requests[-1].results[0] and "Task Completed" not in transcript(nvim)


def test_a_message_typed_during_a_turn_waits_for_the_next_step(rig, nvim, either_provider):
    typed = threading.Event()
    rig.model.script(lambda _: typed.wait(20) and call("list_files"))
    nvim.type(":LcaChat<CR>First<C-j>of two lines<CR>")
    until(lambda: rig.model.requests, "the turn begins")
    nvim.type("And this<CR>")
    shown(nvim, "1 queued: And this")
    typed.set()
    idle(nvim)
    first, second = rig.model.requests
    assert "First\nof two lines" in first.text and "And this" not in first.text
    assert second.results and "And this" in second.text


def test_stop_gives_a_waiting_message_back(rig, nvim):
    rig.model.script(Raw([delta(content="early words"), 30.0]))
    nvim.command("LcaChat First")
    shown(nvim, "early words")
    nvim.command("LcaChat Second")
    nvim.command("LcaStop")
    idle(nvim)
    assert draft(nvim) == "Second" and len(rig.model.requests) == 1


@pytest.mark.parametrize("hiding", ["Lca toggle", "quit", "wincmd h | only", "%bdelete", "%bwipeout"])
def test_hiding_the_chat_loses_neither_conversation_nor_draft(rig, nvim, hiding):
    ask(rig, nvim)
    nvim.type(":LcaChat<CR>a draft<Esc>")
    until(lambda: draft(nvim) == "a draft", "the draft is typed")
    nvim.command(hiding)
    until(lambda: len(nvim.shown()) == 1, "the chat is hidden")
    nvim.command("LcaChat")
    until(lambda: "All done." in nvim.screen() and "a draft" in nvim.screen(), "both are back")


def test_a_file_opened_from_the_chat_goes_to_an_ordinary_window(rig, nvim):
    rig.write("calc.py", BUGGY)
    nvim.command("set number | LcaChat")
    nvim.command("edit calc.py")
    until(lambda: nvim.shown()[0] == BUGGY.strip(), "the file has moved")
    assert len(nvim.shown()) == 3 and nvim.lua("return { vim.wo.number, vim.wo.winbar }") == [True, ""]


def test_the_view_follows_only_while_the_cursor_is_at_the_end(rig, nvim):
    moved = threading.Event()

    def reply():
        yield delta(content="line\n" * 200 + "first end")
        moved.wait(20)
        yield delta(content="\nline" * 200 + "\nsecond end") + delta("stop") + DONE

    rig.model.script(Raw(reply()))
    nvim.command("LcaChat Go")
    until(lambda: "first end" in nvim.screen(), "the view follows")
    nvim.command("2wincmd w | normal! k")
    moved.set()
    idle(nvim)
    assert "first end" in nvim.screen() and "second end" not in nvim.screen()


def test_a_failure_shows_in_the_chat_and_as_a_notification(rig, nvim):
    ask(rig, nvim, error(401, "that key is unknown"))
    assert "that key is unknown" in transcript(nvim) and '"apiKey"' in transcript(nvim)
    until(lambda: any("that key is unknown" in m and "apiKey" in m for m in nvim.messages), "the notification shows")


def test_a_message_that_cannot_be_sent_goes_back_to_the_input(rig, nvim):
    rig.setup.write_text('{\n"model" 1}')
    ask(rig, nvim, text="My words")
    assert draft(nvim) == "My words" and transcript(nvim).count("line 2") == 1


def test_names_stay_text_in_the_winbar_and_plan_mode_offers_act(rig, nvim):
    rig.configure(model="%{execute('let g:ran=1')}")
    nvim.command("Lca mode plan")
    ask(rig, nvim, plan("pending"))
    assert "Plan · %{execute(" in nvim.screen() and nvim.lua("return vim.g.ran") is None
    assert "✓ Plan Ready\n  ga carries it out (in Act mode) · :Lca plan edits it" in transcript(nvim)
    nvim.type(":LcaChat<CR><Esc>gm")
    shown(nvim, "Act mode:")


def test_reloading_the_chats_buffers_loses_nothing(rig, nvim):
    ask(rig, nvim)
    nvim.type(":LcaChat<CR>a draft<Esc>:edit<CR><C-w>k:edit<CR>")
    until(lambda: nvim.lua("return vim.bo.filetype") == "lca", "the keys are taken")
    shown(nvim, "All done.")
    assert draft(nvim) == "a draft"
