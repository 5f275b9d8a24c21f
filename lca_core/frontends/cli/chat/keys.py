"""The chat's keys. The rest are readline's."""

from typing import Protocol

from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from lca_core.frontends.cli.chat.entry import Entry
from lca_core.frontends.cli.chat.menu import Menu


class Controls(Protocol):
    def submit(self) -> None: ...

    def interrupt(self) -> None: ...

    def next_mode(self) -> None: ...

    def leave(self) -> None: ...


def bindings(entry: Entry, menu: Menu, controls: Controls) -> KeyBindings:
    keys = KeyBindings()
    typing = ~is_searching
    drafting = typing & Condition(lambda: not entry.question)
    choosing = drafting & Condition(lambda: bool(menu.items))

    @keys.add("enter", filter=typing)
    def _(event: KeyPressEvent) -> None:
        if entry.question:
            entry.answer()
        elif menu.items and menu.moved:
            menu.accept()
        elif entry.draft.document.is_cursor_at_the_end and entry.draft.text.endswith("\\"):
            entry.draft.delete_before_cursor()
            entry.draft.insert_text("\n")
        else:
            menu.close()
            controls.submit()

    @keys.add("escape", "enter", filter=typing)
    @keys.add("c-j", filter=typing)
    def _(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("up", filter=drafting)
    @keys.add("c-p", filter=drafting)
    def _(event: KeyPressEvent) -> None:
        if menu.items:
            menu.move(-1)
        else:
            entry.draft.auto_up()
            menu.close()

    @keys.add("down", filter=drafting)
    @keys.add("c-n", filter=drafting)
    def _(event: KeyPressEvent) -> None:
        if menu.items:
            menu.move(1)
        else:
            entry.draft.auto_down()
            menu.close()

    keys.add("tab", filter=drafting)(lambda _: menu.accept())
    keys.add("escape", filter=choosing)(lambda _: menu.close())
    keys.add("s-tab", filter=drafting)(lambda _: menu.move(-1) if menu.items else controls.next_mode())
    keys.add("c-c", filter=typing)(lambda _: controls.interrupt())
    keys.add("<sigint>")(lambda _: controls.interrupt())
    keys.add("c-d", filter=typing & Condition(lambda: not (entry.reply if entry.question else entry.draft).text))(
        lambda _: controls.leave()
    )
    keys.add("c-z")(lambda event: event.app.suspend_to_background())
    return keys
