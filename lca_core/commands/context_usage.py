"""/context: what fills the model's context window, and what the chat has cost."""

from collections import Counter
from dataclasses import replace

from lca_core.agent import deferred_tools, instructions
from lca_core.agent.meter import format_cost
from lca_core.agent.runtime import Runtime
from lca_core.agent.turn_summary import TurnSummary
from lca_core.commands.command import CommandContext, Invocation, SlashCommand
from lca_core.llm import tokens
from lca_core.llm.model import Model
from lca_core.llm.request import RequestSpec
from lca_core.protocol.errors import ProviderError, UsageError
from lca_core.protocol.events import Attached, Notice, Usage, discard
from lca_core.protocol.messages import ToolResult, UserMessage


async def _show(context: CommandContext, invocation: Invocation, _: TurnSummary) -> None:
    if invocation.arguments:
        raise UsageError("/context takes no words.", "To enlarge Ollama's window, run :Lca context or `lca context`.")
    runtime = context.runtime
    conversation = context.conversation
    conversation.acknowledge(invocation.typed)
    await runtime.mcp.refresh(wait=runtime.settings.tools_enabled and not runtime.mode.read_only)
    spec = runtime.request_spec()
    model = await _find_model(runtime, spec)
    if model:
        spec = deferred_tools.fit_to_model(runtime, spec, model)
    estimator = model.estimator if model else tokens.TokenEstimator()
    parts = {name: estimator.tokens(weight) for name, weight in (await _weigh_parts(runtime, spec)).items()}
    lines = _format_table(parts, model.window if model else 0)
    if model and model.window:
        lines.append(f"Compacted at about {_compaction_threshold(model, spec):,} tokens.")
    lines += ["", *_format_spending(conversation.contents.total_usage, model)]
    conversation.emit(Attached("Context", model.endpoint.title if model else "", "\n".join(lines) + "\n", "", True))


async def _find_model(runtime: Runtime, spec: RequestSpec) -> Model | None:
    """Return the model that would take the next request, or None if its server fails."""
    try:
        return await runtime.client.next_model(spec, discard)
    except ProviderError as error:
        runtime.conversation.emit(Notice("warning", error.message))
        return None


async def _weigh_parts(runtime: Runtime, spec: RequestSpec) -> dict[str, int]:
    """Weigh the parts of the next request, under the names that the user sees."""
    memory = runtime.conversation.contents.memory
    system_weight = tokens.text_weight(spec.system) - tokens.text_weight(memory or "")
    if memory is None:  # The first turn will read the instructions.
        memory, _ = await instructions.read_for_chat(runtime.workspace, discard)
    mcp_names = {tool.name for tool in (*runtime.mcp.tools, runtime.mcp.loader) if tool}
    weights = Counter(
        {
            "System prompt": system_weight,
            "Instructions": tokens.text_weight(memory),
            "Tools": tokens.prompt_weight("", (tool for tool in spec.tools if tool.name not in mcp_names)),
            "MCP tools": tokens.prompt_weight("", (tool for tool in spec.tools if tool.name in mcp_names)),
            "Map and notes": 0,
            "Messages": 0,
            "Attachments": 0,
            "Tool results": 0,
        }
    )
    for message in runtime.conversation.model_messages():
        weight = tokens.message_weight(message)
        if isinstance(message, ToolResult):
            weights["Tool results"] += weight
        elif not isinstance(message, UserMessage):
            weights["Messages"] += weight
        elif message.topic.startswith(instructions.TOPIC_PREFIX):
            weights["Instructions"] += weight
        elif message.note:
            weights["Map and notes"] += weight
        else:
            own_words = tokens.message_weight(replace(message, attachments=(), images=()))
            weights["Messages"] += own_words
            weights["Attachments"] += weight - own_words
    return weights


def _compaction_threshold(model: Model, spec: RequestSpec) -> int:
    return model.estimator.tokens(model.message_budget(spec) + tokens.prompt_weight(spec.system, spec.tools))


def _format_table(parts: dict[str, int], window: int) -> list[str]:
    used = sum(parts.values())
    rows = parts | {"In use": used}
    if window:
        rows |= {"Free": max(window - used, 0), "Window": window}
    lines = [f"{'Estimated tokens':>25}"]
    for name, count in rows.items():
        share = f"{count / window:>8.1%}" if window else ""
        lines.append(f"{name:<15}{count:>10,}{share}")
    return lines if window else [*lines, "The size of the window is not known."]


def _format_spending(spent: Usage, model: Model | None) -> list[str]:
    cached = f" ({spent.cached:,} cached)" if spent.cached else ""
    cost = format_cost(spent.cost)
    if not spent.cost and not (model and (model.prices or model.published.priced_as)):
        cost = 'unknown, as the provider has no "prices" in the settings'
    return [f"Tokens so far: {spent.input:,} in{cached}, {spent.output:,} out", f"Cost so far: {cost}"]


COMMANDS = (
    SlashCommand(
        "context",
        "",
        "Show what fills the context window, and the cost so far",
        _show,
        runs_beside_turn=True,
        yields_to_skill=True,
    ),
)
