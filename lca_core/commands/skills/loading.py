"""The skills of a running chat: telling the model of them, and what follows when one is loaded."""

import asyncio
import hashlib
import os
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from lca_core.agent import replies
from lca_core.agent.calls import CallState
from lca_core.agent.conversation import Conversation
from lca_core.agent.hooks import Hook
from lca_core.agent.runtime import Runtime
from lca_core.agent.toolset import Restriction
from lca_core.commands.skills import listing, trust
from lca_core.commands.skills.discovery import load_skills
from lca_core.commands.skills.skill import FOLDER_VARIABLE, NUMBERED_VARIABLE, VARIABLE, Skill
from lca_core.environment.files.paths import SkillFiles
from lca_core.environment.files.walk import any_glob_matcher
from lca_core.llm import tokens
from lca_core.protocol.errors import StorageError
from lca_core.protocol.events import Notice
from lca_core.protocol.messages import AssistantMessage, Message, ToolResult, UserMessage
from lca_core.protocol.text import counted, format_paths

_LISTING_TOPIC = "skills"
_LISTED = "skills.listed"
"""The choice that holds the digest of the last list, and how many lists the conversation had with it."""
_LOADED = "skills.loaded"
"""The choice that holds the names of the skills that were loaded, the latest last."""
_MAX_RESTORED_SHARE = 0.15
"""Of the budget for messages."""
_MAX_FILLED_SHARE = 0.9


class ChatSkills(Hook):
    """The model loads a skill by reading its file, so that the tools stay the same when a skill is added."""

    def __init__(self) -> None:
        self._skills: dict[str, Skill] = {}
        """As they were at the last message."""

    async def on_message(self, runtime: Runtime) -> None:
        found = await asyncio.to_thread(load_skills, runtime.workspace.guard)
        self._skills = {skill.name: skill for skill in found if skill.source != "built-in" and not skill.problem}
        loaded = _loaded_names(runtime.conversation)
        await _show_files(runtime, [skill for skill in self._skills.values() if skill.purpose or skill.name in loaded])
        await _send_listing(runtime, [skill for skill in self._skills.values() if skill.purpose])

    async def after_tool_call(self, runtime: Runtime, call: CallState) -> None:
        skill = self._skills.get(call.outcome.loaded_skill)
        if not skill:
            return
        runtime.conversation.record(Notice("info", f"Loaded the skill {skill.name}."))
        _note_loaded(runtime.conversation, skill)
        if skill.purpose:  # The approvals of any other hold only in a turn for which the user has sent it.
            await _preapprove(runtime, skill)

    async def after_compaction(self, runtime: Runtime, budget: int) -> None:
        """Bring back the text of the loaded skills, the latest first. Of one that does not fit, give the path."""
        conversation = runtime.conversation
        root = runtime.environment.root
        room = min(budget * _MAX_RESTORED_SHARE, budget * _MAX_FILLED_SHARE - conversation.weight())
        for name in reversed(_loaded_names(conversation)):
            skill = self._skills.get(name)
            if not skill or not _was_compacted_away(conversation, skill):
                continue
            text = f"You loaded this earlier. {listing.introduce(skill, root)}\n\n{skill.text}"
            if _weight(text) > room:
                path = listing.shown_path(skill, root)
                text = f"The skill {name} was left out to save room. If you still need it, read {path} again."
            room -= _weight(text)
            if room >= 0:
                conversation.add_instructions(text)


async def load_for_user(runtime: Runtime, skill: Skill) -> None:
    """Do what must come with a skill that the user has sent by its name."""
    if skill.source == "built-in":
        return
    _note_loaded(runtime.conversation, skill)
    guard = runtime.workspace.guard
    others = [files for files in guard.skills if files.name != skill.name]
    await _show_files(runtime, [skill], others)
    await _preapprove(runtime, skill)


async def _show_files(runtime: Runtime, skills: Sequence[Skill], others: Sequence[SkillFiles] = ()) -> None:
    """Let the tools and the commands read the files of these skills and of `others`, and of no more."""
    guard = runtime.workspace.guard
    shown = list(others)
    if skills:
        max_length = await replies.attachment_limit(runtime, runtime.request_spec())
        shown += [_files_of(skill, guard.root, max_length) for skill in skills if skill.readable]
    known = {files.readable for files in guard.skills}
    guard.skills = tuple(shown)
    if any(files.readable not in known for files in shown):
        await runtime.environment.sandbox.secrets.refresh()


def _files_of(skill: Skill, root: Path, max_length: int) -> SkillFiles:
    assert skill.file
    file = Path(os.path.realpath(skill.file))
    return SkillFiles(skill.name, file, skill.readable, skill.found_at, listing.introduce(skill, root), max_length)


async def _send_listing(runtime: Runtime, skills: Sequence[Skill]) -> None:
    """Tell the model which skills there are, unless it has been told of just these."""
    conversation = runtime.conversation
    root = runtime.environment.root
    count = sum(
        isinstance(message, UserMessage) and message.topic == _LISTING_TOPIC
        for message in conversation.contents.messages
    )
    if not (skills or count) or not any(tool.name == "read_file" for tool in runtime.toolset.offered):
        return
    is_withheld = any_glob_matcher(runtime.router.privacy_rules(runtime.mode.task).withheld)
    skills = [skill for skill in skills if not is_withheld(listing.shown_path(skill, root))]
    digest = hashlib.sha256(ascii([(skill.name, skill.file, skill.purpose) for skill in skills]).encode()).hexdigest()
    # A rewind takes lists back and leaves choices as they are, so the count is compared too.
    if not (skills or count) or conversation.choice(_LISTED) == [digest, count]:
        return
    model = await runtime.client.next_model(runtime.request_spec(), conversation.record)
    text, left_out = listing.list_for_model(skills, root, listing.budget_for(model.window), is_update=count > 0)
    conversation.add_instructions(text, _LISTING_TOPIC)
    conversation.choose(_LISTED, [digest, count + 1])
    if left_out:
        names = format_paths([skill.name for skill in left_out])
        warning = f"The model's window has no room to list {counted(len(left_out), 'skill')}: {names}."
        conversation.record(Notice("warning", warning, "You can still send one with /NAME."))


async def _preapprove(runtime: Runtime, skill: Skill) -> None:
    """Let the skill's `allowed-tools` hold until the turn ends, if it is the user's own or trusted."""
    if not skill.allowed_tools:
        return
    conversation = runtime.conversation
    entries = ", ".join(map(str, skill.allowed_tools))
    try:
        is_trusted = await asyncio.to_thread(_may_preapprove, runtime.environment.root, skill)
    except StorageError as error:
        conversation.record(Notice("warning", f"The skill {skill.name} approves nothing. {error.message}", error.hint))
        return
    if not is_trusted:
        text = f"The project's skill {skill.name} asks to approve {entries}, which is ignored until you trust it."
        conversation.record(Notice("warning", text, "`lca trust` or :Lca trust shows it."))
        return
    folder = listing.shown_folder(skill, runtime.environment.root)
    allowed = [
        entry._replace(pattern=entry.pattern.replace(FOLDER_VARIABLE, folder))
        for entry in skill.allowed_tools
        if folder or FOLDER_VARIABLE not in entry.pattern
    ]
    restriction = Restriction(allowed_tools=tuple(allowed))
    if restriction not in runtime.permissions.turn_restrictions:
        runtime.permissions.turn_restrictions.append(restriction)
        conversation.audit("skill", name=skill.name, file=str(skill.file), allowed_tools=entries)
        conversation.record(Notice("info", f"The skill {skill.name} approves {entries} until this turn ends."))


def _may_preapprove(root: Path, skill: Skill) -> bool:
    return not trust.needs_trust(skill) or trust.are_trusted(root, [trust.digest(skill)])


def _loaded_names(conversation: Conversation) -> list[str]:
    return list(conversation.choice(_LOADED) or ())


def _note_loaded(conversation: Conversation, skill: Skill) -> None:
    earlier = [name for name in _loaded_names(conversation) if name != skill.name]
    conversation.choose(_LOADED, [*earlier, skill.name])


def _was_compacted_away(conversation: Conversation, skill: Skill) -> bool:
    """Tell whether the conversation has had the start of the skill's text, and the model no longer sees all of it."""
    between_variables = VARIABLE.sub("\0", NUMBERED_VARIABLE.sub("\0", skill.text)).split("\0")
    parts = [conversation.redactor.redact(part).strip() for part in between_variables]
    first_line = next(filter(None, parts), "").partition("\n")[0]

    def has(messages: Sequence[Message], wanted: Sequence[str]) -> bool:
        return any(all(part in message.text for part in wanted) for message in messages)

    visible = conversation.model_messages()
    # If it was cut as soon as it was read, to ask for another reading would never end.
    unanswered = list(takewhile(lambda message: not isinstance(message, AssistantMessage), reversed(visible)))
    if has(visible, parts) or has([message for message in unanswered if isinstance(message, ToolResult)], [first_line]):
        return False
    return has(conversation.sanitized_messages(), [first_line])


def _weight(text: str) -> int:
    return tokens.message_weight(UserMessage(text))
