"""MCP tools whose schemas would take too much of a model's window: it gets their names, and loads those it needs."""

import json
from collections.abc import Mapping
from dataclasses import replace

from lca_core.agent.calls import CallState
from lca_core.agent.conversation import Conversation
from lca_core.agent.runtime import Runtime
from lca_core.llm import tokens
from lca_core.llm.model import Model
from lca_core.llm.request import RequestSpec
from lca_core.protocol.messages import ToolSpec

# Shares of the window. They are compared with weights, since the estimate of tokens moves with each reply.
_DEFER_ABOVE = 0.1
_NAMES_SHARE = 0.2
_LOADED_SHARE = 0.25
_MAX_TOOLS = 100
"""OpenAI takes 128 in all."""
_LOADS = "mcp.loads"
"""The conversation's choice: for each time that the model has loaded tools, their names."""


def fit_to_model(runtime: Runtime, spec: RequestSpec, model: Model) -> RequestSpec:
    """Replace the MCP tools with the loader and the loaded tools, if they take over a tenth of the window.

    The same goes for more tools than a request may have.
    """
    conversation = runtime.conversation
    conversation.deferred_tools = frozenset()
    loader = runtime.mcp.loader
    if not loader:
        return spec
    from lca_core.tools.mcp.loader import spec_with_names

    names = {tool.name for tool in runtime.mcp.server_tools}
    deferred = {tool.name: tool for tool in spec.tools if tool.name in names}
    is_too_large = model.window and tokens.prompt_weight("", deferred.values()) > model.window * _DEFER_ABOVE
    if not is_too_large and len(deferred) <= _MAX_TOOLS:
        return spec
    window = model.window or model.assumed_window
    # The loader always has all the names, and a loaded tool goes last, so that a load changes as little as it can.
    loader_spec = spec_with_names(loader, list(deferred), int(window * _NAMES_SHARE * tokens.BYTES_PER_TOKEN))
    loaded = _replay_loads(_stored_loads(conversation), deferred, window)
    conversation.deferred_tools = frozenset(deferred.keys() - loaded.keys())
    others = [tool for tool in spec.tools if tool.name not in deferred]
    return replace(spec, tools=[*others, loader_spec, *loaded.values()])


def after_call(conversation: Conversation, state: CallState) -> None:
    """Store what a call has loaded. If the model has guessed a tool's arguments wrong, give it the schema."""
    names = list(state.outcome.loaded_tools)
    tool = state.tool
    if tool and tool.name in conversation.deferred_tools:
        has_unknown_arguments = state.call.arguments.keys() - tool.spec.parameters.get("properties", {}).keys()
        if state.status == "failed" or has_unknown_arguments:
            schema = json.dumps(tool.spec.parameters, ensure_ascii=False)
            state.remarks.append(f"{tool.name} is now loaded. The schema of its arguments: {schema}")
            names.append(tool.name)
    if names:
        conversation.choose(_LOADS, [*_stored_loads(conversation), names])


def _stored_loads(conversation: Conversation) -> list[list[str]]:
    return list(conversation.choice(_LOADS) or ())


def _replay_loads(loads: list[list[str]], tools: Mapping[str, ToolSpec], window: int) -> dict[str, ToolSpec]:
    """Return the tools that are loaded now. A load that needs room drops the oldest of the others."""
    loaded: dict[str, ToolSpec] = {}
    for names in loads:
        loaded |= {name: tools[name] for name in names if name in tools}
        for older in [name for name in loaded if name not in names]:
            if len(loaded) <= _MAX_TOOLS and tokens.prompt_weight("", loaded.values()) <= window * _LOADED_SHARE:
                break
            del loaded[older]
    return loaded
