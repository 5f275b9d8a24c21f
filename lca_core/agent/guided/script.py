"""The steps of one request: read the likely files, decide what is wanted, rewrite a file, run its test."""

import asyncio
import json
import re
import shlex
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from lca_core.agent import code_blocks
from lca_core.agent.guided import questions, splicing, wording
from lca_core.agent.guided.questions import Question
from lca_core.agent.guided.selection import Pick, Selection
from lca_core.protocol.events import ToolStatus
from lca_core.protocol.messages import AssistantMessage, Json, ToolCall, new_call_id
from lca_core.protocol.text import shorten

_ATTEMPTS = 3
_OUTPUT_CHARACTERS = 900
_TELLING_LINE = re.compile(r"assert|error|expected|exception", re.IGNORECASE)

Steps = AsyncGenerator[AssistantMessage, None]


class NothingToGoOnError(Exception):
    """Neither the wording nor any file gives LCA a way to lead, so the model must find its own."""


class SchemaIgnoredError(Exception):
    """The server does not hold the model to a schema, so the model cannot be led."""


class CallResult(NamedTuple):
    status: ToolStatus
    text: str
    """As the model may see it. Of a file that was read, only the content."""

    @property
    def failed(self) -> bool:
        return self.status != "ok"


class ScriptHost(Protocol):
    async def ask(self, question: Question) -> str:
        """Put a question to the model, and return the text of its answer."""

    def result(self, call_id: str) -> CallResult:
        """Return the result of a call that the script has yielded."""


@dataclass(eq=False, slots=True)
class Script:
    request: str
    earlier: str
    """What was said before the request, in short."""
    tools: set[str]
    select: Callable[[], Selection]
    host: ScriptHost
    _texts: dict[str, str] = field(default_factory=dict)
    _picks: dict[str, Pick] = field(default_factory=dict)
    _changed: list[str] = field(default_factory=list)
    _failure: str = ""

    async def steps(self) -> Steps:
        """The last message has no call."""
        selection = await asyncio.to_thread(self.select)
        if not (selection.picks or self.earlier or wording.wish(self.request)):
            raise NothingToGoOnError
        wish = await self._wish()
        reads = [
            _call("read_file", path=p.path, **dict(zip(("start_line", "end_line"), p.lines or (), strict=False)))
            for p in selection.picks
        ]
        if reads and wish != "run":
            yield AssistantMessage(calls=tuple(reads))
            for pick, read in zip(selection.picks, reads, strict=True):
                if not (result := self.host.result(read.id)).failed:
                    text = result.text
                    self._texts[pick.path], self._picks[pick.path] = text, pick
        if wish == "change":
            async for step in self._change(selection.new):
                yield step
            return
        output = ""
        if wish == "run":
            command = await self._chosen(
                f"{self._task()}\nWhich shell command does that?", "command", {"type": "string"}
            )
            yield AssistantMessage(calls=(call := _call("execute_command", command=command),))
            output = f"The command `{command}` gave:\n{self._output(call)}\n\n"
        yield AssistantMessage(
            await self.host.ask(Question(self._shown(list(self._texts)) + output + self.earlier + self.request))
        )

    async def _wish(self) -> str:
        if "write_file" not in self.tools:
            return "explain"
        wishes = ["change", "explain", *["run"] * ("execute_command" in self.tools)]
        if (plain := wording.wish(self.request)) in wishes:
            return plain
        return await self._chosen(questions.wish(self.request, wishes), "wish", {"enum": wishes})

    async def _change(self, new: list[str]) -> Steps:
        own_tests, picks = wording.wants_tests(self.request), list(self._picks.values())
        checks = (_test_command(pick.path, self._texts[pick.path]) for pick in picks if pick.is_test and pick.named)
        command = next(filter(None, checks), "") if "execute_command" in self.tools and not own_tests else ""
        targets, spares = await self._targets([pick for pick in picks if own_tests or not pick.is_test] or picks, new)
        for attempt in range(_ATTEMPTS + 1):
            if command and (self._changed or not attempt):
                yield AssistantMessage(calls=(run := _call("execute_command", command=command),))
                command = "" if self._was_denied(run) else command
                self._failure = self._complaint(run) if command and self.host.result(run.id).failed else ""
            if attempt == _ATTEMPTS or (self._changed and not self._failure):
                break
            for path in targets:
                if edit := await self._edit(path, attempt):
                    yield AssistantMessage(calls=(edit[0],))
                    if self._was_denied(edit[0]):
                        yield AssistantMessage(self._closing())
                        return
                    if not self.host.result(edit[0].id).failed:
                        self._texts[path], self._changed = edit[1], [*dict.fromkeys([*self._changed, path])]
            if not self._changed and spares:
                targets, spares = spares[:1], [*spares[1:], *targets]
        yield AssistantMessage(self._closing() + " Naming the file and the function may help." * (not self._changed))

    async def _targets(self, picks: list[Pick], new: list[str]) -> tuple[list[str], list[str]]:
        """The files to change, and those to try if that changes nothing."""
        paths = [pick.path for pick in picks]
        if new:
            return new, []
        if wording.renames(self.request) and (found := [pick.path for pick in picks if pick.mentions or pick.named]):
            return found, []
        if named := [pick.path for pick in picks if pick.named]:
            return named, []
        if not paths:
            name = {"type": "string", "pattern": r"^[a-z_]{1,24}\.[a-z]{1,4}$"}
            return [await self._chosen(f"{self._task()}\nWhat should the new file be called?", "file", name)], []
        if not picks[0].mentions and len(paths) > 1:
            question = f"{self._shown(paths)}{self._task()}\nWhich file holds the code that must change?"
            paths.sort(key=(await self._chosen(question, "file", {"enum": paths})).__ne__)
        return paths[:1], paths[1:]

    async def _edit(self, path: str, attempt: int) -> tuple[ToolCall, str] | None:
        old, pick = self._texts.get(path, ""), self._picks.get(path)
        task = self._failure + self._task()
        if old:
            question = questions.rewrite(
                path, old, task, wording.subject(f"{self.request}\n{self._failure}", old), attempt
            )
        else:
            question = questions.create(path, self._shown([p for p in self._texts if p != path]) + task)
        for _ in range(2):
            given = code_blocks.best_code_block(await self.host.ask(question), old)
            try:
                if not given or not given.strip():
                    raise ValueError("It had no whole code block.")
                text = splicing.spliced(path, old, given, wording.may_go(self.request))
            except ValueError as error:
                question = replace(question, text=f"{question.text}\nAn earlier answer was wrong. {error}")
                continue
            if text.split() == old.split():
                return None
            if pick and pick.lines:
                return _call("replace_in_file", path=path, search=old.rstrip("\n"), replace=text.rstrip("\n")), text
            return _call("write_file", path=path, content=text), text
        return None

    async def _chosen(self, question: str, name: str, kind: Json) -> str:
        schema = {
            "type": "object",
            "properties": {name: {"type": "string"} | kind},
            "required": [name],
            "additionalProperties": False,
        }
        try:
            value = json.loads(await self.host.ask(Question(question, "Deciding what to do", schema, 100)))[name]
        except (ValueError, LookupError, TypeError):
            raise SchemaIgnoredError from None
        if not isinstance(value, str) or value not in kind.get("enum", [value]):
            raise SchemaIgnoredError
        return value

    def _shown(self, paths: list[str]) -> str:
        return "".join(questions.shown(path, self._texts[path]) for path in paths)

    def _task(self) -> str:
        return f"{self.earlier}Task: {self.request}\n"

    def _output(self, call: ToolCall) -> str:
        return shorten(self.host.result(call.id).text[-2 * _OUTPUT_CHARACTERS :], _OUTPUT_CHARACTERS)

    def _complaint(self, call: ToolCall) -> str:
        """Shown a whole test or a whole traceback, a small model rewrites that."""
        lines = [line.strip() for line in self._output(call).split("\n") if _TELLING_LINE.search(line)]
        return "The test fails:\n{}\n\n".format("\n".join(lines[:4]) or self._output(call))

    def _was_denied(self, call: ToolCall) -> bool:
        return self.host.result(call.id).status == "denied"

    def _closing(self) -> str:
        if not self._changed:
            return "Nothing was changed."
        return f"Changed {', '.join(self._changed)}." + " The test still fails." * bool(self._failure)


def _call(name: str, **arguments: Any) -> ToolCall:
    return ToolCall(new_call_id(), name, arguments)


def _test_command(path: str, text: str) -> str:
    """Empty if there is no telling."""
    if path.endswith(".py"):
        # Without -B, bytecode can outlive an edit that keeps the file's size.
        runner = (
            "-m unittest "
            if "unittest" in text
            else "-m pytest -q "
            if "def test" in text and "__main__" not in text
            else ""
        )
        return f"python3 -B {runner}{shlex.quote(path)}"
    return f"node --test {shlex.quote(path)}" if "node:test" in text else ""
