"""A chat's events, as lines on the page."""

from lca_core.frontends.cli.approver import show_approval, show_diff
from lca_core.frontends.cli.chat.page import Page
from lca_core.frontends.cli.printer import STYLES, Printer
from lca_core.protocol import events
from lca_core.protocol.editor import Approval
from lca_core.protocol.text import counted
from lca_core.session import render

_MOST_DIFF_LINES = 40
_MOST_REPLAYED = 30


class Transcript(Printer):
    def __init__(self, page: Page) -> None:
        super().__init__(page, page, as_json=False)
        self._page = page
        self._asked = Approval("", "read", "")

    def replay(self, history: list[events.Event]) -> None:
        starts = [at for at, event in enumerate(history) if isinstance(event, events.User)]
        if left_out := starts[:-_MOST_REPLAYED]:
            self._page.say(f"{counted(len(left_out), 'earlier message')} not shown. The agent still has them.", "dim")
            history = history[starts[-_MOST_REPLAYED] :]
        for event in history:
            self.show(event)
        self._page.gap()

    def ask(self, approval: Approval) -> None:
        self._asked = approval
        if not (approval.diff or approval.detail):
            self._page.line(approval.title, "bold")
        show_approval(self._page, approval)

    def _print(self, event: events.Event) -> None:
        page = self._page
        match event:
            case events.Text(text):
                page.reply(text)
            case events.Reasoning(text):
                page.write(text, "dim")
            case events.ToolOutput(_, text):
                page.write(text.replace("\r\n", "\n").replace("\r", "\n"), "dim")
            case events.User(text, images):
                page.gap()
                page.line("> " + text.strip("\n").replace("\n", "\n  "), "bold")
                for name in images:
                    page.line(f"@ {name}", "cyan")
            case events.Notice():
                for line in render.as_lines(event):
                    page.say(line.text, STYLES[line.tone])
            case events.ToolEnded():
                self._print_progress(event)
                self._show_edit(event)
            case events.TurnEnded():
                self._close(event)
            case events.Attached() | events.Retracted() | events.ToolStarted() | events.Plan():
                self._print_progress(event)

    def _show_edit(self, ended: events.ToolEnded) -> None:
        """Unless it was shown for approval."""
        if ended.language == "diff" and ended.id != self._asked.id and ended.detail not in self._asked.detail:
            lines = ended.detail.split("\n")
            show_diff(self._page, "\n".join(lines[:_MOST_DIFF_LINES]))
            if rest := lines[_MOST_DIFF_LINES:]:
                self._page.line(f"… {counted(len(rest), 'more line')}", "dim")

    def _close(self, ended: events.TurnEnded) -> None:
        if ended.title:
            self._page.gap()
        self._print_lines(ended)
        if ended.offer:
            self._page.say(f"Shift-Tab switches to {ended.offer.title()} mode.", "dim")
        self._page.gap()
