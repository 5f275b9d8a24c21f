"""Usage: trial.py NEOVIM ORIGIN MODEL

Runs in the development environment, against the server at ORIGIN.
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

WIRE_FORMATS = ("chat", "responses", "messages")
REPLY_SECONDS = 600

BUGGY = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
TEST = "from calc import add\n\nassert add(2, 3) == 5, f'add(2, 3) gave {add(2, 3)}'\n"
# Without -B, bytecode could outlive an edit that keeps the file's size.
TEST_COMMAND = "python3 -B test_calc.py"
EDIT = {"path": "calc.py", "search": "a - b", "replace": "a + b"}
MESSAGE = f"Call the tool replace_in_file with exactly these arguments: {json.dumps(EDIT)}"


class TrialError(Exception):
    pass


class Trial:
    """One turn, from a failing test to a passing one."""

    def __init__(self, rig: Rig, nvim: Editor) -> None:
        self.rig = rig
        self.nvim = nvim
        self.calc = rig.write("calc.py", BUGGY)
        rig.write("test_calc.py", TEST)
        rig.write("AGENTS.md", f"The test command is `{TEST_COMMAND}`.\n")
        self.start_time = time.monotonic()

    def passes(self) -> bool:
        try:
            self.run()
        except (TrialError, AssertionError, RuntimeError) as error:  # the rig raises the last two
            self.report(f"FAILED: {error}")
            print(f"\n-- Neovim's windows\n{self.transcript()}\n\n-- LCA's log\n{self.read_log()}", flush=True)
            return False
        print("".join(f"\n  {line}".rstrip(" ") for line in self.transcript().splitlines()), flush=True)
        return True

    def run(self) -> None:
        test_error = self.run_test()
        if not test_error:
            raise TrialError("the test passes before the edit")
        self.report(f"the test fails: {test_error}")
        self.nvim.command(f"LcaChat {MESSAGE}")
        self.review_edit()
        test_error = self.run_test()
        if test_error:
            raise TrialError(f"the test still fails: {test_error}")
        self.report("the test passes")
        self.finish_turn()

    def review_edit(self) -> None:
        call = self.wait_for_approval_request()
        if call is None:
            raise TrialError("the turn ended with no edit proposed")
        self.report(f"the model calls {describe(call)}")
        if call.name != "replace_in_file" or call.arguments.get("path") != self.calc.name:
            raise TrialError("that is not the dictated call")
        until(lambda: len(self.nvim.diff()) == 2, "two diff windows are open")
        # The test runs this code, so nothing but the known fix may be approved.
        sides = self.nvim.diff()
        if sides != [BUGGY.rstrip(), FIXED.rstrip()]:
            raise TrialError(f"the diff is not the fix: {sides}")
        if self.calc.read_text() != BUGGY:
            raise TrialError("the file changed before approval")
        self.report("two diff windows show the fix, and the file is unchanged")
        self.approve(call)

    def finish_turn(self) -> None:
        """Let the turn end, to show that the server also accepts the call and its result as history."""
        call = self.wait_for_approval_request()
        if call:
            self.report(f"the model then calls {describe(call)}, so the turn is stopped")
            self.nvim.command("LcaStop")
        ended = until(self.turn_end, "the turn ends")
        assert ended
        if ended.reason == "failed":
            raise TrialError("the turn failed after the edit")
        self.report(f"the turn is {ended.reason}")

    def wait_for_approval_request(self) -> ToolCall | None:
        """Wait for a call that needs approval, other than the test command. Return None if the turn ends first."""
        while True:
            until(lambda: self.awaits_approval() or self.turn_end(), "the model replies", REPLY_SECONDS)
            if self.turn_end():
                return None
            call = self.unanswered_calls()[0]
            if call.name != "execute_command" or call.arguments.get("command") != TEST_COMMAND:
                return call
            self.report(f"the model calls {describe(call)}")
            self.approve(call)

    def approve(self, call: ToolCall) -> None:
        self.nvim.command("LcaApprove")
        until(lambda: call not in self.unanswered_calls(), "the approved call has run")
        self.report("approved with :LcaApprove")

    def awaits_approval(self) -> bool:
        return bool(self.nvim.lua("return require('lca.review').is_pending()"))

    def unanswered_calls(self) -> list[ToolCall]:
        messages = self.read_session().messages
        answered = {message.call_id for message in messages if isinstance(message, ToolResult)}
        replies = (message for message in messages if isinstance(message, AssistantMessage))
        return [call for reply in replies for call in reply.calls if call.id not in answered]

    def turn_end(self) -> TurnEnded | None:
        return next((event for event in self.read_session().shown_events if isinstance(event, TurnEnded)), None)

    def read_session(self) -> records.SessionState:
        file = next((self.rig.setup.parent / "sessions").glob("*.jsonl"), None)
        return records.parse(file.read_bytes() if file else b"", "")[0]

    def run_test(self) -> str:
        """Run the test. Return the last line of its error, or "" if it passes."""
        done = subprocess.run(TEST_COMMAND.split(), cwd=self.rig.root, env=self.rig.env, capture_output=True, text=True)
        if done.returncode == 0:
            return ""
        lines = done.stderr.splitlines()
        return lines[-1] if lines else f"exit status {done.returncode}"

    def report(self, text: str) -> None:
        print(f"{time.monotonic() - self.start_time:6.1f} s  {text}", flush=True)

    def transcript(self) -> str:
        try:
            return "\n".join(self.nvim.shown()).strip()
        except AssertionError as error:  # the rig raises this when Neovim has died
            return str(error)

    def read_log(self) -> str:
        file = self.rig.setup.parent / "logs" / "lca.log"
        return file.read_text(encoding="utf-8") if file.exists() else "(empty)"


def describe(call: ToolCall) -> str:
    return f"{call.name} {json.dumps(call.arguments)}"


def run_trial(wire: str, neovim: str, origin: str, model: str) -> bool:
    print(f"\n== {wire}", flush=True)
    # Not under /tmp, which a sandbox hides from commands.
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="lca-real-model-") as base:
        # A Rig needs a scripted server. This one is closed at once, so that it can answer nothing.
        with closing(ModelServer()) as unused:
            rig = Rig(Path(base), unused)
        rig.env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), rig.env["PATH"]])
        rig.use_preset("real", api=wire, baseUrl=f"{origin}/v1", model=model)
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
    failed = [wire for wire in WIRE_FORMATS if not run_trial(wire, neovim, origin, model)]
    print(f"\nFailed: {', '.join(failed)}" if failed else "\nPassed in every wire format.")
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
