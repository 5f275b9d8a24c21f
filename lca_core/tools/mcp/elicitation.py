"""A server's request for input, put to the user as a series of questions. The model sees none of the answers."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import urlsplit

from lca_core.config.value_types import is_address
from lca_core.protocol.events import Notice
from lca_core.protocol.json_fields import dict_at
from lca_core.protocol.messages import Json
from lca_core.protocol.text import escape_controls, fix_surrogates, shorten
from lca_core.tools.mcp.browser import open_in_browser
from lca_core.tools.mcp.form_fields import FormField, read_fields
from lca_core.tools.tool import ToolContext

_MAX_MESSAGE_LENGTH = 4_000
_MAX_LABEL_LENGTH = 300
_DECLINE = "Decline"
_CANCEL = "Cancel"
_SKIP = "Skip"
_DEFAULT = "Default"
_SEND = "Send"
_CHANGE = "Change the answers"
_OPEN = "Open it in the browser"
_OPEN_MYSELF = "I will open it myself"


class _RefusedError(Exception):
    def __init__(self, action: Literal["decline", "cancel"], reason: str = "") -> None:
        """A `reason` is for the user, where they have not refused it themselves."""
        super().__init__(action)
        self.action = action
        self.reason = reason


class Elicitor:
    """Answers the requests that a server makes during one call."""

    def __init__(self, server_name: str, context: ToolContext) -> None:
        self.remarks: list[str] = []
        """What the model should know about requests that got no answer."""
        self._heading = f'The MCP server "{server_name}" asks'
        self._context = context
        self._one_at_a_time = asyncio.Lock()

    async def __call__(self, request: Json) -> Json:
        """Take the parameters of `elicitation/create`, and return its result."""
        message = self._clean(request["message"], _MAX_MESSAGE_LENGTH)
        introduction = f"{self._heading}: {message}"
        try:
            if not self._context.approver.is_attended:
                raise _RefusedError("decline", "nobody can be asked")
            async with self._one_at_a_time:
                if request.get("mode") == "url":
                    await self._visit(introduction, request["url"])
                    return {"action": "accept"}
                fields = read_fields(dict_at(request, "requestedSchema"))
                return {"action": "accept", "content": await self._fill_in(introduction, fields)}
        except _RefusedError as refusal:
            outcome = "declined" if refusal.action == "decline" else "cancelled"
            if refusal.reason:
                outcome += f", as {refusal.reason}"
                self._context.emit(Notice("warning", introduction, f"It was {outcome}."))
            self.remarks.append(f"The server's question to the user was {outcome}: {message}")
            return {"action": refusal.action}

    async def _visit(self, introduction: str, url: str) -> None:
        """Get consent to open a page, and wait until the user is done there."""
        if not is_address(url):
            raise _RefusedError("decline", "its link is no HTTP or HTTPS address")
        # Escaped, so that a letter of another script cannot pass for a Latin one.
        host = ascii(urlsplit(url).hostname)[1:-1]
        choice = await self._choose(f"{introduction}\nIts page is at {host}:\n{url}", [_OPEN, _OPEN_MYSELF, _DECLINE])
        if choice == _OPEN:
            open_in_browser(url, self._context.sandbox.variables)
        await self._choose(f"{self._heading}: Have you finished at {host}?", ["Done", _CANCEL])

    async def _fill_in(self, introduction: str, fields: Sequence[FormField]) -> Json:
        if not fields:
            await self._choose(introduction, ["Accept", _DECLINE])
            return {}
        values = {field.name: field.default for field in fields}
        while True:
            needs_review = len(fields) > 1
            for number, field in enumerate(fields, 1):
                heading = introduction if number == 1 else f"{self._heading}:"
                position = f" ({number} of {len(fields)})" if len(fields) > 1 else ""
                values[field.name], was_answered = await self._ask_field(heading, position, field, values[field.name])
                needs_review = needs_review or not was_answered
            if not needs_review or await self._review(introduction, fields, values) == _SEND:
                return {name: value for name, value in values.items() if value is not None}

    async def _ask_field(self, heading: str, position: str, field: FormField, default: Any) -> tuple[Any, bool]:
        """Ask until the answer is valid. Return the value, or None to skip it, and whether there was an answer."""
        words = [_DECLINE] if field.is_required else [_SKIP, _DECLINE]
        labels = [self._clean_line(label) for label, _ in field.options]
        originals = {self._clean_line(label): label for label, _ in field.options}
        # A typed field gets no numbered choices, since "1" may be its value.
        choices = [*labels, *words] if labels else []
        description = self._describe_field(position, field, default)
        text = f"{heading}\n{description}"
        while True:
            answer = await self._ask(text, choices)
            if not answer:
                if default is None and field.is_required:
                    raise _RefusedError("cancel", f"no answer came for {self._clean_line(field.title)}")
                return default, False
            if labels:  # A server's own option may be called "Cancel" too.
                with suppress(ValueError):
                    return field.parse(originals.get(answer, answer)), True
            word = _match_choice(answer, choices, (_DEFAULT, _CANCEL, *words))
            _raise_if_refusal(word)
            if word == _SKIP:
                return None, True
            if word == _DEFAULT and default is not None:
                return default, True
            try:
                return field.parse(_unquote(answer)), True
            except ValueError:
                text = f"{self._heading} again, as the answer should be {field.expectation}.\n{description}"

    def _describe_field(self, position: str, field: FormField, default: Any) -> str:
        lines = [f"{self._clean_line(field.title)}{position}: {field.expectation}"]
        if field.schema.get("description"):
            lines.append(self._clean(str(field.schema["description"]), _MAX_MESSAGE_LENGTH))
        hints = []
        if default is not None:
            hints.append(f"`default` takes {self._clean_line(field.format(default))}.")
        if not field.options:
            if not field.is_required:
                hints.append("`skip` leaves it out.")
            hints.append("`decline` refuses the request.")
        if hints:
            lines.append(" ".join(hints))
        return "\n".join(lines)

    async def _review(self, introduction: str, fields: Sequence[FormField], values: Json) -> str:
        lines = [introduction]
        for field in fields:
            value = values[field.name]
            shown = "(left out)" if value is None else field.format(value)
            lines.append(f"  {self._clean_line(field.title)}: {self._clean_line(shown)}")
        return await self._choose("\n".join(lines), [_SEND, _CHANGE, _DECLINE])

    async def _choose(self, text: str, choices: list[str]) -> str:
        """Ask until one of the choices is taken. Raises _RefusedError."""
        asked = text
        while True:
            answer = await self._ask(asked, choices)
            choice = _match_choice(answer, choices, (*choices, _DECLINE, _CANCEL)) if answer else _CANCEL
            _raise_if_refusal(choice)
            if choice:
                return choice
            asked = f"{text}\nThe answer should be one of the choices."

    async def _ask(self, text: str, choices: list[str]) -> str:
        answer = await self._context.approver.ask_question(fix_surrogates(text), choices)
        return fix_surrogates(answer or "").strip()

    def _clean(self, text: str, max_length: int) -> str:
        return escape_controls(shorten(self._context.redactor.redact(fix_surrogates(text)).strip(), max_length))

    def _clean_line(self, text: str) -> str:
        return " ".join(self._clean(text, _MAX_LABEL_LENGTH).split())


def _match_choice(answer: str, choices: Sequence[str], wanted: Sequence[str]) -> str:
    """Return which of `wanted` an answer names, in words or by its number among `choices`. Empty for none."""
    numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
    words = numbered.get(answer.rstrip(".)"))
    if words:
        return words if words in wanted else ""
    return next((choice for choice in wanted if choice.casefold() == answer.casefold()), "")


def _raise_if_refusal(choice: str) -> None:
    if choice == _DECLINE:
        raise _RefusedError("decline")
    if choice == _CANCEL:
        raise _RefusedError("cancel")


def _unquote(answer: str) -> str:
    """Quotes let a value be empty, be a word such as `skip`, or begin with a slash."""
    is_quoted = len(answer) > 1 and answer.startswith('"') and answer.endswith('"')
    return answer[1:-1] if is_quoted else answer
