"""The steps of a chat in a real Neovim that many tests share."""

import threading
from contextlib import suppress

from tests.support.model_server import Raw, delta, say
from tests.support.rig import FIX, until


def _text_of(nvim, filetype):
    return nvim.lua(
        """
        for _, buf in ipairs(vim.api.nvim_list_bufs()) do
          if vim.api.nvim_buf_is_loaded(buf) and vim.bo[buf].filetype == ... then
            return table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, false), '\\n')
          end
        end
        return ''
        """,
        filetype,
    )


def transcript(nvim):
    return _text_of(nvim, "lca")


def draft(nvim):
    return _text_of(nvim, "lca_input")


def shown(nvim, text):
    until(lambda: text in transcript(nvim) or text in nvim.screen(), f"{text!r} shows")


def idle(nvim):
    done = "return require('lca.chat').get().activity == nil and #require('lca.inline').list() == 0"
    until(lambda: nvim.lua(done), "the turn ends")


def ask(rig, nvim, *replies, text="Go"):
    """Play a whole turn."""
    rig.model.script(*replies)
    nvim.command(f"LcaChat {text}")
    idle(nvim)


def talk_forever(rig):
    """The next reply is "early words", and never ends. The event is set when LCA hangs up."""
    hung_up = threading.Event()

    def endless():
        try:
            yield delta(content="early words")
            while True:
                yield from (0.05, b": keep-alive\n\n")
        finally:
            hung_up.set()

    rig.model.script(Raw(endless()))
    return hung_up


def go_on(nvim, text):
    idle(nvim)
    nvim.command(f"LcaChat {text}")


def state(nvim):
    return nvim.lua("return (require('lca').status() or {}).state")


def held(reply):
    """A reply that waits for the returned event."""
    gate = threading.Event()
    return gate, lambda _: gate.wait(30) and reply


def pending(nvim):
    until(lambda: state(nvim) == "approval", "something awaits review")


def go_to_review(nvim):
    pending(nvim)
    nvim.command("Lca review")


def propose(rig, nvim, change=FIX):
    rig.model.script(change, say("That is all."))
    nvim.command("LcaChat Mend add")
    go_to_review(nvim)


def decide(nvim, command):
    nvim.command(command)
    idle(nvim)
    assert "That is all." in transcript(nvim) and not nvim.diff()


def host_pid(nvim):
    return nvim.lua(
        """
        for _, channel in ipairs(vim.api.nvim_list_chans()) do
          if channel.stream == 'job' and channel.mode == 'rpc' then
            return vim.fn.jobpid(channel.id)
          end
        end
        """
    )


def options(nvim, **values):
    nvim.lua("vim.g.lca = vim.tbl_extend('force', vim.g.lca, ...)", values)


def see(nvim, text):
    with suppress(AssertionError):
        until(lambda: text in nvim.screen(), f"{text!r} is on the screen")
        return
    raise AssertionError(f"{text!r} is not on the screen:\n{nvim.screen()}")


def told(nvim, text):
    until(lambda: nvim.screen() and any(text in message for message in nvim.messages), f"{text!r} is notified")
