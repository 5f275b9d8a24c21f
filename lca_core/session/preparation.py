"""What is checked and learned before a turn's work begins."""

import os
from pathlib import Path

from lca_core.agent import made_up_values
from lca_core.agent.runtime import Runtime
from lca_core.environment.files.workspace import check_root
from lca_core.protocol.editor import Focus
from lca_core.protocol.events import Notice
from lca_core.session import model_choice


def check_ready(runtime: Runtime, focus: Focus | None) -> None:
    """Check that the project is there and has a model, which may depend on the user's file. Raises UsageError."""
    if focus and focus.path:
        _note_current_file(runtime, Path(focus.path))
        _note_current_file(runtime, Path(os.path.realpath(focus.path)))
    check_root(runtime.workspace.root)
    model_choice.chat_endpoint(runtime)


async def learn_secrets(runtime: Runtime) -> None:
    made_up_values.load(runtime)
    runtime.environment.sandbox.secrets.history.begin_turn()
    await refresh_secrets(runtime)


async def refresh_secrets(runtime: Runtime) -> None:
    environment = runtime.environment
    runtime.redactor.learn_environment(environment.variables)
    await environment.sandbox.secrets.refresh()
    if runtime.workspace.is_private:  # It may hold a secret that the project has lost since.
        await environment.sandbox.secrets.learn_unsaved(await runtime.workspace.differences_from_disk())
    for warning in environment.sandbox.secrets.take_warnings():
        runtime.conversation.emit(Notice("warning", warning))


def _note_current_file(runtime: Runtime, path: Path) -> None:
    if not path.is_relative_to(runtime.workspace.root):
        return
    name = runtime.workspace.guard.relative(path)
    runtime.router.note_file(name)
    if runtime.guide:
        runtime.guide.current_file = name
