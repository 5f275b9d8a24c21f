"""A turn's events for a person at a terminal, or for a program."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from lca_core.frontends.cli.terminal import Style, Terminal
from lca_core.protocol import events

_BOXES = {"pending": "☐", "in_progress": "◐", "done": "☑"}
LEVELS: dict[str, Style] = {"info": "dim", "warning": "yellow", "error": "red"}


def with_hint(notice: events.Notice) -> str:
    """A hint of several lines begins on one of its own."""
    between = "\n" if "\n" in notice.hint else " "
    return f"{notice.text}{between}{notice.hint}".strip()


def show_card(terminal: Terminal, ended: events.TurnEnded) -> None:
    """What a turn has done."""
    if ended.title:
        terminal.line(f"{'✓' if ended.ok else '✗'} {ended.title}", "green" if ended.ok else "yellow")
    for file in ended.files:
        terminal.line(f"  {file['change']} {file['path']}")
    for ran in ended.commands:
        status = "did not finish" if ran["status"] is None else f"exit {ran['status']}"
        terminal.line(f"  ran {ran['command'].splitlines()[0]} ({status})")
    for title in ended.denied:
        terminal.line(f"  denied: {title}")


@dataclass(eq=False, slots=True)
class Printer:
    """The answer goes to `out`, and everything else to `progress`."""

    out: Terminal
    progress: Terminal
    as_json: bool
    _meter: str = ""
    _counting: bool = False
    _held: list[events.Event] | None = None
    _last_started: str = ""
    _of_a_team: bool = False

    @contextmanager
    def held(self) -> Iterator[None]:
        """Events wait until it ends."""
        self._held = waiting = list[events.Event]()
        try:
            yield
        finally:
            self._held = None
            for event in waiting:
                self(event)

    def __call__(self, event: events.Event) -> None:
        if self._held is not None:
            self._held.append(event)
        else:
            self._take(event)

    def _take(self, event: events.Event) -> None:
        if self.as_json:
            self.out.line(json.dumps(events.to_json(event)))
        elif isinstance(event, events.Text):
            self.progress.end_line()
            self.out.write(event.text)
        elif isinstance(event, events.Meter):
            self._meter = event.text
        elif isinstance(event, events.Team):
            self._of_a_team = True
        elif not isinstance(event, events.State | events.Usage):
            self.out.end_line()
            self._show(event)
        self._counting = isinstance(event, events.Waiting) and event.seconds > 1

    def _show(self, event: events.Event) -> None:
        match event:
            case events.Reasoning(text):
                self.progress.write(text, "dim")
            case events.ToolOutput(_, text) if self.progress.interactive:
                self.progress.write(text.replace("\r", "\n"), "dim")
            case events.Waiting(text, seconds) if seconds:
                if self.progress.interactive or not self._counting:
                    self.progress.line(f"{text}; trying again in {seconds} s", "dim", over_last=self._counting)
            case events.Attached(title, summary, detail, _, shown):
                self.progress.line(f"@ {title}{summary and ' · ' + summary}", "cyan")
                self.out.write(detail * shown)
            case events.NewChat():
                self.progress.line("Here, each `lca run` without --continue is a new chat.", "dim")
            case events.Retracted():
                self.progress.line("[The text above does not count.]", "dim")
            case events.Waiting(text):
                self.progress.line(f"{text}…", "dim")
            case events.ToolStarted(call, name, title) if name != "update_plan":
                self._last_started = call
                self.progress.line(f"▸ {title}", "cyan")
            case events.ToolEnded(call, name, title, status, summary) if name != "update_plan" or status != "ok":
                summary = summary if call == self._last_started else f"{title}: {summary}"
                self.progress.line(f"  {'✓' if status == 'ok' else '✗'} {summary}", "dim" if status == "ok" else "red")
            case events.Plan(steps):
                for step in steps:
                    self.progress.line(f"{_BOXES[step['status']]} {step['text']}")
            case events.Notice(level):
                self.progress.line(with_hint(event), LEVELS[level])
            case events.TurnEnded():
                self._closing(event)

    def _closing(self, ended: events.TurnEnded) -> None:
        show_card(self.progress, ended)
        if self._meter:
            self.progress.line(self._meter, "dim")
        if ended.offer:
            self.progress.line(f'To switch to {ended.offer.title()} mode: lca run --continue --mode {ended.offer} "Go"')
        if ended.reason == "paused" and not self._of_a_team:  # A team says itself how to go on.
            self.progress.line('To go on: lca run --continue "Go on"')
