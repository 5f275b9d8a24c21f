"""The commands that control the chat itself."""

from lca_core.agent import compaction
from lca_core.agent.modes import MODES, mode_named
from lca_core.agent.turn_summary import TurnSummary
from lca_core.commands.command import ArgumentChoice, CommandContext, Invocation, SlashCommand
from lca_core.config.schema import EFFORTS
from lca_core.protocol.errors import UsageError
from lca_core.protocol.events import Notice, User


async def _compact(context: CommandContext, invocation: Invocation, _: TurnSummary) -> None:
    conversation = context.conversation
    conversation.acknowledge(invocation.typed)
    if not conversation.contents.messages:
        conversation.emit(Notice("info", "There is nothing to compact yet."))
        return
    await context.chat.begin_turn("")
    conversation.store(User(conversation.redactor.redact(invocation.typed)))
    await compaction.compact_on_request(context.runtime, conversation.redactor.redact(invocation.arguments))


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


async def _effort(context: CommandContext, invocation: Invocation, _: TurnSummary) -> None:
    runtime = context.runtime
    conversation = context.conversation
    level = invocation.arguments.lower()
    level = "off" if level == "none" else level
    levels = f"The levels are {', '.join(EFFORTS)}. With auto, the model's server decides."
    if not level:
        conversation.acknowledge(invocation.typed)
        conversation.emit(Notice("info", f"The reasoning effort is {runtime.settings.reasoning_effort}.", levels))
        return
    if level not in EFFORTS:
        raise UsageError(f'There is no effort "{invocation.arguments[:80]}".', levels)
    if not conversation.journal.is_stored:  # `lca run --continue` must find it.
        conversation.journal.create()
    conversation.choose("effort", level)
    conversation.acknowledge(invocation.typed)
    conversation.record(Notice("info", f"The reasoning effort of this chat is now {level}."))


async def _undo(context: CommandContext, invocation: Invocation, _: TurnSummary) -> None:
    if invocation.arguments not in ("", "--skip-conflicts"):
        raise UsageError("Say /undo, or /undo --skip-conflicts.")
    context.conversation.acknowledge(invocation.typed)
    headline, *details = await context.chat.undo(skip_conflicts=bool(invocation.arguments))
    context.conversation.emit(Notice("info", headline, "\n".join(details)))


async def _complete_mode(_: CommandContext, typed: str) -> list[ArgumentChoice]:
    return [ArgumentChoice(mode.name, mode.description) for mode in MODES.values() if mode.name.startswith(typed)]


async def _complete_model(context: CommandContext, typed: str) -> list[ArgumentChoice]:
    return [ArgumentChoice(name) for name in await context.chat.model_choices(ask_servers=False) if typed in name]


async def _complete_effort(_: CommandContext, typed: str) -> list[ArgumentChoice]:
    return [ArgumentChoice(level) for level in EFFORTS if level.startswith(typed)]


COMMANDS = (
    SlashCommand("compact", "[WHAT TO KEEP]", "Summarise the chat so far", _compact),
    SlashCommand(
        "mode",
        "[NAME]",
        "Switch to act, plan, ask, manual or composer",
        run_at_once=_mode,
        needs_model=False,
        complete=_complete_mode,
    ),
    SlashCommand(
        "model", "[PROVIDER/MODEL]", "Change the model, or show it", _model, needs_model=False, complete=_complete_model
    ),
    SlashCommand(
        "effort",
        "[LEVEL]",
        "Change how much the model reasons, or show it",
        _effort,
        needs_model=False,
        complete=_complete_effort,
        yields_to_skill=True,
    ),
    SlashCommand("undo", "", "Take back the last turn's changes", _undo, needs_model=False),
)
