"""Letting a person open the hidden folders on which a command or a job has failed."""

import asyncio

from lca_core.environment.sandbox.allowed_folders import allow_folder
from lca_core.protocol.editor import Approval
from lca_core.tools.tool import ToolContext


async def offer_hidden_folders(output: str, context: ToolContext) -> list[str]:
    """Ask about each folder that the output leads to, and return notes for the model."""
    notes = []
    for folder in await asyncio.to_thread(context.sandbox.hidden_folders_in, output, context.settings):
        if context.sandbox.is_first_offer(folder):
            danger = "The model can then read all that is in it, in every chat of this project."
            title = f"Let commands read {folder}"
            if await context.approver.ask_user(Approval(context.call_id, "read", title, str(folder), danger=danger)):
                await asyncio.to_thread(allow_folder, context.workspace.root, folder)
                notes.append(f"The sandbox hid {folder}. The user has now allowed it, so run the command again.")
                continue
        notes.append(f"The sandbox hides {folder}. The user can add it to sandbox.readable.")
    return notes
