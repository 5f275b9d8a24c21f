"""Keeping an attempt that has not landed as a task, so that the user can still look at it, or go on with it."""

import asyncio

from lca_core.agent.conversation import Conversation
from lca_core.environment.layers.layers import PrivateLayers
from lca_core.environment.private_view import PrivateView
from lca_core.storage import sessions
from lca_core.storage.journal import new_session_id
from lca_core.workflows.attempts.check import CheckResult
from lca_core.workflows.tasks.task import Task


async def keep_as_task(conversation: Conversation, view: PrivateView, check: CheckResult) -> Task:
    """Raises StorageError."""
    workspace = view.workspace
    baseline = workspace.baseline
    request = conversation.last_request()
    assert baseline
    title = sessions.make_title(request.typed or request.text) if request else "An attempt"
    task = Task(new_session_id(), workspace.root, title)
    task.state = "finished" if check.passed else "failed"
    task.check = check.command
    task.check_result = conversation.redactor.redact(check.sentence)
    task.has_passed = check.passed
    task.staged = dict(workspace.staged)
    task.new_journal(conversation.journal)
    await workspace.store.run(lambda: task.keep_baseline(baseline))
    layers = PrivateLayers(workspace.guard, None, task.layers_folder)
    await asyncio.to_thread(lambda: layers.packages.take_from(view.layers.packages))
    task.save()
    return task
