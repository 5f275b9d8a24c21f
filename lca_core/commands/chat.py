"""The commands that control the chat itself."""

from lca_core.agent import compaction
from lca_core.agent.modes import MODES, mode_named
from lca_core.agent.turn_summary import TurnSummary
from lca_core.commands.command import CommandContext, Invocation, SlashCommand
from lca_core.protocol.errors import UsageError
from lca_core.protocol.events import NewChat, Notice, User


async def _compact(context: CommandContext, invocation: Invocation, _: TurnSummary) -> None:
    conversation = context.conversation
    conversation.acknowledge(invocation.typed)
    if not conversation.contents.messages:
        conversation.emit(Notice("info", "There is nothing to compact yet."))
        return
    await context.chat.begin_turn("")
    conversation.store(User(conversation.redactor.redact(invocation.typed)))
    await compaction.compact_on_request(context.runtime, conversation.redactor.redact(invocation.arguments))


def _new(context: CommandContext, invocation: Invocation) -> None:
    if invocation.arguments:
        raise UsageError("/new takes no words, so nothing was done.", "Send it alone, and then your message.")
    context.conversation.acknowledge(invocation.typed)
    context.conversation.emit(NewChat())


def _mode(context: CommandContext, invocation: Invocation) -> None:
    current = context.runtime.mode
    wanted = mode_named(invocation.arguments) if invocation.arguments else current
    context.conversation.acknowledge(invocation.typed)
    if wanted == current:
        context.conversation.emit(Notice("info", current.notice, f"The modes are {', '.join(MODES)}."))
    if invocation.arguments:
        context.chat.set_mode(wanted.name)


async def _model(context: CommandContext, invocation: Invocation, _: TurnSummary) -> None:
    if invocation.arguments:
        await context.chat.set_model(invocation.arguments)
        context.conversation.acknowledge(invocation.typed)
        return
    context.conversation.acknowledge(invocation.typed)
    lines = await context.chat.explain_routing()
    context.conversation.emit(Notice("info", "The models of this chat", "\n".join(lines)))


async def _undo(context: CommandContext, invocation: Invocation, _: TurnSummary) -> None:
    if invocation.arguments not in ("", "--skip-conflicts"):
        raise UsageError("Say /undo, or /undo --skip-conflicts.")
    context.conversation.acknowledge(invocation.typed)
    headline, *details = await context.chat.undo(skip_conflicts=bool(invocation.arguments))
    context.conversation.emit(Notice("info", headline, "\n".join(details)))


COMMANDS = (
    SlashCommand("compact", "[WHAT TO KEEP]", "Summarise the chat so far", _compact),
    SlashCommand("new", "", "Begin a new chat", run_at_once=_new, needs_model=False, needs="a new chat"),
    SlashCommand(
        "mode", "[NAME]", "Switch to act, plan, ask, manual or composer", run_at_once=_mode, needs_model=False
    ),
    SlashCommand("model", "[PROVIDER/MODEL]", "Change the model, or show it", _model, needs_model=False),
    SlashCommand("undo", "", "Take back the last turn's changes", _undo, needs_model=False),
)
