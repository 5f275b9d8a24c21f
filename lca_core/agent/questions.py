"""ask_user: a question with choices, for the person who follows the chat."""

from functools import partial
from typing import Annotated, Any

from pydantic import AliasChoices, BeforeValidator, Field, StringConstraints

from lca_core.agent.runtime import Runtime
from lca_core.protocol.events import Question
from lca_core.protocol.text import fix_surrogates
from lca_core.tools.tool import Arguments, Tool, ToolContext, ToolOutcome

_MAX_CHOICES = 9
_NO_ANSWER = "The user gave no answer here. End your reply with the question, so that they can answer in a message."
_MESSAGE_WAITS = "The user has written meanwhile. Read their message, and ask again only if you still need to."


def _label(choice: Any) -> Any:
    """Accept a choice in the shape that other agents use: an object with a label."""
    if not isinstance(choice, dict) or "label" not in choice:
        return choice
    return ": ".join(str(choice[key]) for key in ("label", "description") if choice.get(key))


_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4_000)]


class AskUser(Arguments):
    question: _Text
    choices: Annotated[tuple[Annotated[_Text, BeforeValidator(_label)], ...], Field(max_length=_MAX_CHOICES)] = Field(
        (), validation_alias=AliasChoices("choices", "options")
    )


def ask_user_tool(chat: Runtime) -> Tool[AskUser]:
    """Make the tool for one chat."""
    return Tool(
        name="ask_user",
        description="Ask the user to decide what only they can.",
        effect="read",
        arguments=AskUser,
        title=lambda _: "Ask the user",
        prepare=partial(_ask, chat),
        runs_alone=True,
    )


async def _ask(chat: Runtime, arguments: AskUser, context: ToolContext) -> ToolOutcome:
    conversation = chat.conversation
    if conversation.inbox:
        return ToolOutcome(_MESSAGE_WAITS, "not asked", "")
    choices = [" ".join(fix_surrogates(choice).split()) for choice in arguments.choices]
    question = Question(context.call_id, fix_surrogates(arguments.question), choices)
    typed = (await chat.approvals.prompter.ask_question(question) or "").strip()
    if not typed:
        return ToolOutcome(_NO_ANSWER, "no answer", "")
    numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
    # Where the choices are numbers themselves, "2" is the choice that says 2, and "2." is the second.
    chosen = typed if typed in choices else numbered.get(typed.rstrip(".)"))
    answer = chosen or conversation.sanitize_answer(typed, chat.settings.guards.pii)
    detail = "\n".join([question.text, *(f"{number}. {choice}" for number, choice in numbered.items()), f"> {answer}"])
    return ToolOutcome(f"The user's answer: {answer}", answer, detail)
