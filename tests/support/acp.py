"""An editor's side of the Agent Client Protocol, in plain JSON-RPC, with the real `lca acp` on the other."""

from __future__ import annotations

import json
import subprocess
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from tests.support.model_server import Json, Reply
from tests.support.rig import Rig, until

REFUSE = object()
"""From a handler: answer with an error."""


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def choose(kind: str) -> Callable[[Json], Json]:
    def answer(asked: Json) -> Json:
        option = next(each["optionId"] for each in asked["options"] if each["kind"] == kind)
        return {"outcome": {"outcome": "selected", "optionId": option}}

    return answer


class Client:
    """`buffers` is the text of the files that are open. A handler that returns None leaves its request waiting."""

    def __init__(self, rig: Rig, **capabilities: Any) -> None:
        self.rig = rig
        self.session = ""
        self.seen: list[Json] = []
        """The agent's requests and notifications since the last prompt began."""
        self.responses: dict[Any, Json] = {}
        self.buffers: dict[Path, str] = {}
        self.permit: Callable[[Json], Any] = choose("allow_once")
        self.fill_in: Callable[[Json], Any] = lambda _: REFUSE
        self.read: Callable[[Json], Any] = self._read_file
        self.write: Callable[[Json], Any] = self._write_file
        self._offered = {"fs/read_text_file": "readTextFile", "fs/write_text_file": "writeTextFile"}
        self._fs = capabilities.get("fs", {})
        self._faults: list[str] = []
        self._ids = count(1)
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [*rig.command, "acp"], cwd=rig.outside, env=rig.env, stdin=pipe, stdout=pipe, stderr=self._errors
        )
        self._reader = threading.Thread(target=self._listen, daemon=True)
        self._reader.start()
        self.hello = self.ask("initialize", protocolVersion=1, clientCapabilities=capabilities)

    def send_line(self, line: bytes) -> None:
        assert self.process.stdin
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def send(self, **message: Any) -> None:
        self.send_line(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def begin(self, method: str, **params: Any) -> int:
        self.send(id=(number := next(self._ids)), method=method, params=params)
        return number

    def response(self, number: int | None) -> Json:
        until(lambda: self._faults or number in self.responses, f"request {number} is answered", 40)
        assert not self._faults, self._faults
        return self.responses.pop(number)

    def ask(self, method: str, **params: Any) -> Json:
        response = self.response(self.begin(method, **params))
        assert "result" in response, response
        return response["result"]

    def refusal(self, method: str, **params: Any) -> tuple[int, str]:
        error = self.response(self.begin(method, **params))["error"]
        return error["code"], error["message"]

    def new(self, cwd: Path | None = None, servers: list[Json] | None = None) -> Json:
        made = self.ask("session/new", cwd=str(cwd or self.rig.root), mcpServers=servers or [])
        self.session = made["sessionId"]
        return made

    def load(self, session: str) -> Json:
        self.session, self.seen = session, []
        return self.ask("session/load", sessionId=session, cwd=str(self.rig.root), mcpServers=[])

    def start_turn(self, *replies: Reply, prompt: str | list[Json] = "Go") -> int:
        self.rig.model.script(*replies)
        self.seen = []
        blocks = [text(prompt)] if isinstance(prompt, str) else prompt
        return self.begin("session/prompt", sessionId=self.session, prompt=blocks)

    def turn(self, *replies: Reply, prompt: str | list[Json] = "Go") -> Json:
        response = self.response(self.start_turn(*replies, prompt=prompt))
        assert "result" in response, response
        return response["result"]

    def failed_turn(self, *replies: Reply, prompt: str | list[Json] = "Go") -> str:
        return self.response(self.start_turn(*replies, prompt=prompt))["error"]["message"]

    def cancel(self) -> None:
        self.send(method="session/cancel", params={"sessionId": self.session})

    def asked(self, method: str = "session/request_permission") -> list[Json]:
        return [message["params"] for message in self.seen if message["method"] == method]

    def updates(self, kind: str) -> list[Json]:
        return [each["update"] for each in self.asked("session/update") if each["update"]["sessionUpdate"] == kind]

    def said(self, kind: str = "agent_message_chunk") -> str:
        return "".join(update["content"]["text"] for update in self.updates(kind))

    def cards(self) -> list[Json]:
        """Each tool call, with all its updates applied."""
        cards: dict[str, Json] = {}
        for message in self.seen:
            update = message["params"].get("update") or message["params"].get("toolCall") or {}
            if "toolCallId" in update:
                cards.setdefault(update["toolCallId"], {}).update(update)
        return list(cards.values())

    def close(self) -> None:
        assert self.process.stdin
        try:
            self.process.stdin.close()
            self.process.wait(10)
        finally:
            self.process.kill()
        self._reader.join(10)
        with self._errors:
            self._errors.seek(0)
            assert not (printed := self._errors.read().decode()), printed
        assert not self._faults and not self.rig.model.objections, (self._faults, self.rig.model.objections)

    def _listen(self) -> None:
        assert self.process.stdout
        for line in self.process.stdout:
            try:
                self._take(json.loads(line))
            except Exception as error:
                self._faults.append(f"{error!r} for {line!r}")

    def _take(self, message: Json) -> None:
        assert message["jsonrpc"] == "2.0"
        if not (method := message.get("method")):
            self.responses[message["id"]] = message
            return
        self.seen.append(message)
        if "id" not in message:
            return
        assert method not in self._offered or self._fs.get(self._offered[method]), "it was not offered"
        handlers = dict(zip(self._offered, (self.read, self.write), strict=True))
        handlers |= {"session/request_permission": self.permit, "elicitation/create": self.fill_in}
        result = handlers[method](message["params"])
        with suppress(BrokenPipeError):
            if result is REFUSE:
                self.send(id=message["id"], error={"code": -32603, "message": "No."})
            elif result is not None:
                self.send(id=message["id"], result=result)

    def _read_file(self, asked: Json) -> Any:
        if (path := Path(asked["path"])) in self.buffers:
            return {"content": self.buffers[path]}
        return {"content": path.read_bytes().decode(errors="replace")} if path.is_file() else REFUSE

    def _write_file(self, asked: Json) -> Json:
        self.buffers[Path(asked["path"])] = asked["content"]
        return {}
