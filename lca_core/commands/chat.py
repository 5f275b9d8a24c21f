"""The commands that steer the chat itself."""

from lca_core.agent.ledger import Ledger
from lca_core.agent.modes import MODES, mode_named
from lca_core.commands.desk import Command, Desk, Order
from lca_core.protocol.errors import UsageError
from lca_core.protocol.events import NewChat, Notice, User


async def _compact(desk: Desk, order: Order, _: Ledger) -> None:
    conversation = desk.conversation
    conversation.echo(order.typed)
    if not conversation.journal.contents.messages:
        conversation.emit(Notice("info", "There is nothing to compact yet."))
        return
    await desk.open_turn("")
    conversation.keep(User(conversation.redactor.redact(order.typed)))
    await desk.agent.asker.compact(desk.agent.brief(), conversation.redactor.redact(order.words))


def _new(desk: Desk, order: Order) -> None:
    if order.words:
        raise UsageError("/new takes no words, so nothing was done.", "Send it alone, and then your message.")
    desk.conversation.echo(order.typed)
    desk.conversation.emit(NewChat())


def _mode(desk: Desk, order: Order) -> None:
    now = desk.agent.executor.toolbox().mode
    wanted = mode_named(order.words) if order.words else now
    desk.conversation.echo(order.typed)
    if wanted == now:
        desk.conversation.emit(Notice("info", now.notice, f"The modes are {', '.join(MODES)}."))
    if order.words:
        desk.controls.set_mode(wanted.name)


async def _model(desk: Desk, order: Order, _: Ledger) -> None:
    if order.words:
        await desk.controls.set_model(order.words)
    desk.conversation.echo(order.typed)
    if not order.words:
        desk.conversation.emit(Notice("info", "The models of this chat", "\n".join(await desk.controls.reasons())))


async def _undo(desk: Desk, order: Order, _: Ledger) -> None:
    if order.words not in ("", "--skip-conflicts"):
        raise UsageError("Say /undo, or /undo --skip-conflicts.")
    desk.conversation.echo(order.typed)
    headline, *details = await desk.controls.undo(bool(order.words))
    desk.conversation.emit(Notice("info", headline, "\n".join(details)))


compact = Command("compact", "[WHAT TO KEEP]", "Summarise the chat so far", _compact)
new = Command("new", "", "Begin a new chat", at_once=_new, needs_model=False, needs="a new chat")
mode = Command("mode", "[NAME]", "Switch to act, plan, ask, manual or composer", at_once=_mode, needs_model=False)
model = Command("model", "[PROVIDER/MODEL]", "Change the model, or show it", _model, needs_model=False)
undo = Command("undo", "", "Take back the last turn's changes", _undo, needs_model=False)
