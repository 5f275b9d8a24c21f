"""The chat's keys. The rest are readline's."""

from typing import Protocol

from prompt_toolkit.filters import Condition, is_searching
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from lca_core.frontends.cli.chat.input_area import InputArea
from lca_core.frontends.cli.chat.menu import CompletionMenu


class KeyActions(Protocol):
    """What a key may ask of the chat."""

    def submit(self) -> None: ...

    def interrupt(self) -> None: ...

    def next_mode(self) -> None: ...

    def exit(self) -> None: ...


def create_bindings(input_area: InputArea, menu: CompletionMenu, actions: KeyActions) -> KeyBindings:
    keys = KeyBindings()
    draft = input_area.draft
    is_typing = ~is_searching
    is_in_draft = is_typing & Condition(lambda: not input_area.question)
    is_menu_open = is_in_draft & Condition(lambda: bool(menu.items))
    is_input_empty = is_typing & Condition(lambda: not input_area.active_buffer.text)

    @keys.add("enter", filter=is_typing)
    def enter(_: KeyPressEvent) -> None:
        if input_area.question:
            input_area.submit_answer()
        elif menu.items and menu.has_moved:
            menu.accept()
        elif draft.document.is_cursor_at_the_end and draft.text.endswith("\\"):
            draft.delete_before_cursor()
            draft.insert_text("\n")
        else:
            menu.close()
            actions.submit()

    @keys.add("escape", "enter", filter=is_typing)
    @keys.add("c-j", filter=is_typing)
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    @keys.add("up", filter=is_in_draft)
    @keys.add("c-p", filter=is_in_draft)
    def up(_: KeyPressEvent) -> None:
        if menu.items:
            menu.move(-1)
        else:
            draft.auto_up()
            menu.close()

    @keys.add("down", filter=is_in_draft)
    @keys.add("c-n", filter=is_in_draft)
    def down(_: KeyPressEvent) -> None:
        if menu.items:
            menu.move(1)
        else:
            draft.auto_down()
            menu.close()

    @keys.add("s-tab", filter=is_in_draft)
    def shift_tab(_: KeyPressEvent) -> None:
        if menu.items:
            menu.move(-1)
        else:
            actions.next_mode()

    keys.add("tab", filter=is_in_draft)(lambda _: menu.accept())
    keys.add("escape", filter=is_menu_open)(lambda _: menu.close())
    keys.add("c-c", filter=is_typing)(lambda _: actions.interrupt())
    keys.add("<sigint>")(lambda _: actions.interrupt())
    keys.add("c-d", filter=is_input_empty)(lambda _: actions.exit())
    keys.add("c-z")(lambda event: event.app.suspend_to_background())
    return keys
