"""When a model is led, and how the script's questions reach it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from lca_core.agent import prompt
from lca_core.agent.brief import Brief
from lca_core.agent.conversation import Conversation
from lca_core.config.schema import Settings
from lca_core.index.codebase import Codebase
from lca_core.llm import tokens
from lca_core.llm.model import Attempt, Model, Reply
from lca_core.protocol.events import Event, Notice, Reasoning, Retracted, Text, TurnEnded, Waiting
from lca_core.protocol.messages import AssistantMessage, ToolResult, UserMessage
from lca_core.protocol.text import shorten

if TYPE_CHECKING:
    from lca_core.agent.guided.questions import Question
    from lca_core.agent.guided.script import Script, Steps

SMALL = 2.5
"""Billions of parameters, below which a model does better when it is led."""
_LONGEST_PART, _LONGEST_CONTEXT, _LONGEST_EARLIER = 3_000, 8_000, 600
_USUAL_WINDOW = 8_192


def is_led(model: Model, settings: Settings) -> bool:
    if "tool_call_style" in settings.model_fields_set:
        return settings.tool_call_style == "guided"
    return 0 < model.info.size < SMALL and model.endpoint.options.supports_tools is None


@dataclass(eq=False, slots=True)
class Guide:
    conversation: Conversation
    codebase: Callable[[], Codebase]
    held: Callable[[], str]
    """The file whose routing rule holds for the chat."""
    request: Callable[..., Awaitable[Reply]]
    file: str = ""
    """The one that the user is working on."""
    enabled: bool = True
    _errand: tuple[UserMessage, str] | None = None
    _steps: tuple[UserMessage, "Steps"] | None = None
    _with: tuple[Model, Attempt] | None = None
    _unled: UserMessage | None = None
    _last: Reply | None = None

    def redirect(self, errand: str) -> None:
        """Work on this in place of the user's last message."""
        self._errand, self._steps, self._unled = (self._asked(), errand), None, None

    def _asked(self) -> UserMessage:
        messages = self.conversation.journal.contents.messages
        return next(m for m in reversed(messages) if isinstance(m, UserMessage) and not m.note)

    async def reply(self, brief: Brief, model: Model, attempt: Attempt) -> Reply | None:
        """The next step for the user's last message. None if this model is to be asked in the usual way."""
        unled = f"unled.{model.endpoint.title}"
        if not (self.enabled and brief.tools and is_led(model, attempt.settings)) or self.conversation.choice(unled):
            return None
        from lca_core.agent.guided.script import NoLeadError, UnconstrainedError

        asked = self._asked()
        if asked is self._unled or (asked.images and model.takes_images):
            return None
        self._with, steps, self._steps = (model, attempt), self._steps, None
        script = steps[1] if steps and steps[0] is asked else (await self._script(brief, model, attempt)).steps()
        self._last = None
        try:
            message = await anext(script)
        except NoLeadError:
            self._unled = asked
            return None
        except UnconstrainedError:
            self.conversation.choose(unled, True)
            attempt.emit(Notice("info", f"{model.endpoint.name} keeps to no schema, so the model is given its tools."))
            return self._last if self._last and self._last.message.calls else None
        self._steps = (asked, script) if message.calls else None
        answer = self._last if self._last and self._last.message.text == message.text else None
        if message.text and not answer:
            attempt.emit(Text(message.text))
        return replace(answer, final=True) if answer else Reply(model, message, None, False, final=True)

    async def _script(self, brief: Brief, model: Model, attempt: Attempt) -> "Script":
        from lca_core.agent.guided.script import Script
        from lca_core.agent.guided.selection import MOST_FILES, select

        messages, shown = self.conversation.screened(), self.conversation.journal.contents.shown
        said = [
            m
            for m in messages
            if m.text and not isinstance(m, ToolResult) and not (isinstance(m, UserMessage) and m.note)
        ]
        at = max(index for index, message in enumerate(said) if isinstance(message, UserMessage))
        earlier = "".join(
            f"{'You' if isinstance(m, AssistantMessage) else 'The user'} said earlier: "
            f"{shorten(m.text, _LONGEST_EARLIER)}\n"
            for m in said[max(at - 2, 0) : at]
        )
        request = said[at]
        assert isinstance(request, UserMessage)
        if self._errand and self._errand[0] is self._asked():
            request = UserMessage(self._errand[1])
        # The files among them are read again, as the script needs them.
        earlier += "".join(
            f"{a.title}:\n{shorten(a.text, _LONGEST_PART)}\n\n" for a in request.attachments if not a.path
        )
        ended = next((event for event in reversed(shown) if isinstance(event, TurnEnded)), None)
        recent = [file["path"] for file in ended.files] if ended else []
        # A file must fit in a reply, with room to grow.
        each = min(
            _LONGEST_PART, self.conversation.room, int(model.output_limit(attempt.settings) * tokens.BYTES_EACH * 0.75)
        )
        room = min(_LONGEST_CONTEXT, (model.window or _USUAL_WINDOW) * 3 // 2)
        codebase = self.codebase()
        found = (await codebase.search(request.text, MOST_FILES, held=self.held())).hits if codebase.enabled else []
        choose = partial(
            select,
            codebase.guard,
            " ".join([request.text, *(a.path for a in request.attachments)]),
            [*recent, self.file],
            each,
            room,
            [hit.path for hit in found],
        )
        return Script(
            request.text, earlier, {tool.name for tool in brief.tools}, choose, partial(self._ask, brief), self._result
        )

    async def _ask(self, brief: Brief, question: "Question") -> str:
        from lca_core.agent.guided.script import UnconstrainedError

        assert self._with
        model, attempt = self._with

        def quietly(event: Event) -> None:
            if not isinstance(event, Text | Reasoning | Retracted | Waiting):
                attempt.emit(event)

        if question.doing:
            attempt.emit(Waiting(question.doing))
        notes = shorten(self.conversation.journal.contents.memory or "", _LONGEST_PART)
        plain = Brief(brief.kind, f"{prompt.text('guided')}\n\n{notes}".strip(), ())
        hidden = replace(attempt, emit=quietly) if question.doing else attempt
        self._last = await self.request(
            model, plain, [*question.example, UserMessage(question.text)], hidden, question.schema, question.most
        )
        if self._last.message.calls:
            raise UnconstrainedError
        return self._last.message.text

    def _result(self, call_id: str) -> ToolResult:
        results = (m for m in reversed(self.conversation.screened()) if isinstance(m, ToolResult))
        return next(result for result in results if result.call_id == call_id)
