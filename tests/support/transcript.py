"""A transcript in a window of its own, fed with events and without a host."""

from tests.support.chat import transcript
from tests.support.rig import until


def open_view(nvim, width=40):
    """Show a new view, `_G.view`, in the left window, whose text is that wide."""
    nvim.lua(
        """
        require('lca.ui.highlight.groups').define()
        _G.view = require('lca.chat.view').new()
        _G.win = vim.api.nvim_open_win(view.buf, true, { split = 'left', width = ... + 1 })
        vim.cmd('setlocal linebreak breakindent smoothscroll fillchars=eob:\\\\ ')
        """,
        width,
    )
    until(lambda: nvim.lua("return vim.fn.getwininfo(win)[1].textoff") == 1, "it has its margin")


def stream(nvim, text, step=None, ends=True):
    """Send a reply, in pieces of `step` characters."""
    step = step or len(text)
    nvim.lua(
        """
        local pieces, ends = ...
        for _, piece in ipairs(pieces) do
          view:show({ type = 'text', text = piece })
        end
        if ends then
          view:end_unfinished()
        end
        view.backlog:finish()
        """,
        [text[start : start + step] for start in range(0, len(text), step)],
        ends,
    )


def lines(nvim):
    """The buffer's lines, after the heading and the blank line below it."""
    return transcript(nvim).split("\n")[2:]


def rows(nvim):
    """What the left window shows after the heading and the blank line below it, without its margin."""
    shown = nvim.lua(
        """
        vim.cmd.redraw()
        local shown = {}
        for row = 1, vim.api.nvim_win_get_height(win) do
          local cells = {}
          for column = 2, vim.api.nvim_win_get_width(win) do
            table.insert(cells, vim.fn.screenstring(row, column))
          end
          shown[row] = table.concat(cells):gsub('%s+$', '')
        end
        return shown
        """
    )
    return "\n".join(shown[shown.index("") + 1 :]).rstrip().split("\n")
