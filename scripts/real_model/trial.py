"""Usage: trial.py NEOVIM ORIGIN MODEL

Runs in the development environment, against the Ollama at ORIGIN.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from lca_core.protocol.events import TurnEnded
from lca_core.protocol.messages import AssistantMessage, ToolCall, ToolResult
from lca_core.storage import records
from tests.support.editor import Editor
from tests.support.model_server import ModelServer
from tests.support.rig import Rig, until

WIRE_FORMATS = ("openai", "anthropic")
REPLY_SECONDS = 600

BUGGY = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
TEST = "from calc import add\n\nassert add(2, 3) == 5, f'add(2, 3) gave {add(2, 3)}'\n"
# Without -B, bytecode could outlive an edit that keeps the file's size.
TEST_COMMAND = "python3 -B test_calc.py"
EDIT = {"path": "calc.py", "search": "a - b", "replace": "a + b"}
MESSAGE = f"Call the tool replace_in_file with exactly these arguments: {json.dumps(EDIT)}"


class Failure(Exception):
    pass


class Trial:
    """One turn, from a failing test to a passing one."""

    def __init__(self, rig: Rig, nvim: Editor) -> None:
        self.rig, self.nvim = rig, nvim
        self.calc = rig.write("calc.py", BUGGY)
        rig.write("test_calc.py", TEST)
        rig.write("AGENTS.md", f"The test command is `{TEST_COMMAND}`.\n")
        self.began = time.monotonic()

    def passes(self) -> bool:
        try:
            self.run()
        except (Failure, AssertionError, RuntimeError) as error:  # the rig raises the last two
            self.note(f"FAILED: {error}")
            print(f"\n-- Neovim's windows\n{self.transcript()}\n\n-- LCA's log\n{self.log()}", flush=True)
            return False
        print("".join(f"\n  {line}".rstrip(" ") for line in self.transcript().splitlines()), flush=True)
        return True

    def run(self) -> None:
        if not (complaint := self.test()):
            raise Failure("the test passes before the edit")
        self.note(f"the test fails: {complaint}")
        self.nvim.command(f"LcaChat {MESSAGE}")
        self.review_edit()
        if complaint := self.test():
            raise Failure(f"the test still fails: {complaint}")
        self.note("the test passes")
        self.finish_turn()

    def review_edit(self) -> None:
        call = self.next_request()
        if call is None:
            raise Failure("the turn ended with no edit proposed")
        self.note(f"the model calls {describe(call)}")
        if call.name != "replace_in_file" or call.arguments.get("path") != self.calc.name:
            raise Failure("that is not the dictated call")
        until(lambda: len(self.nvim.diff()) == 2, "two diff windows are open")
        # The test runs this code, so nothing but the known fix may be approved.
        if (sides := self.nvim.diff()) != [BUGGY.rstrip(), FIXED.rstrip()]:
            raise Failure(f"the diff is not the fix: {sides}")
        if self.calc.read_text() != BUGGY:
            raise Failure("the file changed before approval")
        self.note("two diff windows show the fix, and the file is unchanged")
        self.approve(call)

    def finish_turn(self) -> None:
        """The server must also accept the call and its result as history."""
        if call := self.next_request():
            self.note(f"the model then calls {describe(call)}, so the turn is stopped")
            self.nvim.command("LcaStop")
        ended = until(self.ending, "the turn ends")
        assert ended
        if ended.reason == "failed":
            raise Failure("the turn failed after the edit")
        self.note(f"the turn is {ended.reason}")

    def next_request(self) -> ToolCall | None:
        """The next call that needs approval, other than the test command. None if the turn ends first."""
        while True:
            until(lambda: self.is_asking() or self.ending(), "the model replies", REPLY_SECONDS)
            if self.ending():
                return None
            call = self.unanswered()[0]
            if call.name != "execute_command" or call.arguments.get("command") != TEST_COMMAND:
                return call
            self.note(f"the model calls {describe(call)}")
            self.approve(call)

    def approve(self, call: ToolCall) -> None:
        self.nvim.command("LcaApprove")
        until(lambda: call not in self.unanswered(), "the approved call has run")
        self.note("approved with :LcaApprove")

    def is_asking(self) -> bool:
        return bool(self.nvim.lua("return require('lca.review').is_pending()"))

    def unanswered(self) -> list[ToolCall]:
        messages = self.session().messages
        answered = {message.call_id for message in messages if isinstance(message, ToolResult)}
        replies = (message for message in messages if isinstance(message, AssistantMessage))
        return [call for reply in replies for call in reply.calls if call.id not in answered]

    def ending(self) -> TurnEnded | None:
        return next((event for event in self.session().shown if isinstance(event, TurnEnded)), None)

    def session(self) -> records.Contents:
        file = next((self.rig.setup.parent / "sessions").glob("*.jsonl"), None)
        return records.parse(file.read_bytes() if file else b"", "")[0]

    def test(self) -> str:
        """The last line of the test's complaint; empty if it passes."""
        done = subprocess.run(TEST_COMMAND.split(), cwd=self.rig.root, env=self.rig.env, capture_output=True, text=True)
        return (done.stderr.splitlines() or [f"exit status {done.returncode}"])[-1] if done.returncode else ""

    def note(self, text: str) -> None:
        print(f"{time.monotonic() - self.began:6.1f} s  {text}", flush=True)

    def transcript(self) -> str:
        try:
            return "\n".join(self.nvim.shown()).strip()
        except AssertionError as error:  # the rig's word for a Neovim that has died
            return str(error)

    def log(self) -> str:
        file = self.rig.setup.parent / "logs" / "lca.log"
        return file.read_text(encoding="utf-8") if file.exists() else "(empty)"


def describe(call: ToolCall) -> str:
    return f"{call.name} {json.dumps(call.arguments)}"


def passes(wire: str, neovim: str, origin: str, model: str) -> bool:
    print(f"\n== {wire}", flush=True)
    # Not under /tmp, which a sandbox hides from commands.
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="lca-real-model-") as base:
        # A Rig needs a scripted server. This one is closed at once, so that it can answer nothing.
        with closing(ModelServer()) as unused:
            rig = Rig(Path(base), unused)
        rig.env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), rig.env["PATH"]])
        rig.configure(provider=wire, baseUrl=f"{origin}/v1", model=model, anthropicBaseUrl=origin, anthropicModel=model)
        rig.configure(temperature=0, maxTokens=200, maxAgentSteps=4)
        # So small a model would be guided, and it is the wire formats' tool calls that are on trial.
        rig.setup.with_name("config.yaml").write_text("toolCallStyle: native\n")
        nvim = Editor(rig, program=neovim)
        try:
            return Trial(rig, nvim).passes()
        finally:
            with suppress(AssertionError):  # a Neovim that has died is already reported
                nvim.close()


def main() -> int:
    neovim, origin, model = sys.argv[1:]
    failed = [wire for wire in WIRE_FORMATS if not passes(wire, neovim, origin, model)]
    print(f"\nFailed: {', '.join(failed)}" if failed else "\nPassed over both wire formats.")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
