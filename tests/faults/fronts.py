"""One chat through Neovim or through `lca run`, so that each fault is written once and tried on both."""

import os
import re
from contextlib import closing

import pytest

from tests.support.chat import draft, transcript
from tests.support.editor import Editor
from tests.support.rig import until

# scripts/faults sets it.
LONG = "LCA_TEST_KILLS" in os.environ
CRASH = re.compile(r"Traceback|fault of its own|inside LCA|internal error|details are in|\[Errno")


def cases(short, long=()):
    return [*short, *long] if LONG else list(short)


def after(fault, reply):
    """A reply that comes once the fault has begun."""
    return lambda _: (fault(), reply)[1]


def clean(shown):
    assert not CRASH.search(shown), shown
    return " ".join(shown.split())


def files(root):
    """Every file's text, and None for a folder."""
    return {str(path.relative_to(root)): path.read_text() if path.is_file() else None for path in root.rglob("*")}


class Run:
    def __init__(self, rig):
        self.rig = rig

    def send(self, text, *replies):
        """Play a turn, however it ends. Gives what the user was shown of it."""
        self.rig.model.script(*replies)
        saved = any(self.rig.setup.parent.glob("sessions/*.jsonl"))
        return self._lca("run", *["--continue"] * saved, text)

    def undo(self):
        return self._lca("undo")

    def holds(self, text):
        """Whether a message that was not taken can be sent again without typing it: the shell's history has it."""
        return True

    def close(self):
        pass

    def _lca(self, *words):
        done = self.rig.lca(*words, status=None)
        return clean(done.stdout + done.stderr)


class Neovim:
    def __init__(self, rig, program="nvim"):
        self.rig, self.editor = rig, Editor(rig, program=program)

    def send(self, text, *replies):
        self.rig.model.script(*replies)
        return self.ended(self.begin(text))

    def begin(self, text):
        """Gives where the turn begins in the transcript."""
        self.editor.command("LcaChat")
        before = transcript(self.editor)
        self.editor.lua("local chat = require('lca.chat').get(); chat.input:set(...); chat:submit()", text)
        return before

    def busy(self):
        return self.editor.lua("return require('lca.chat').get().activity ~= nil")

    def ended(self, before):
        until(lambda: not self.busy(), "the turn ends", 90)
        self.editor.lua("require('lca.chat').get().view.backlog:finish()")
        return self._since(before)

    def undo(self):
        before = transcript(self.editor)
        self.editor.command("Lca undo")
        return until(lambda: self._since(before), "undo answers", 60)

    def holds(self, text):
        return draft(self.editor) == text

    def close(self):
        self.editor.close()

    def _since(self, before):
        now = transcript(self.editor)
        return clean(now[len(os.path.commonprefix([before, now])) :])  # noqa: RUF071


either_front = pytest.mark.parametrize("front", [Neovim, Run])
neovim_first = pytest.mark.parametrize("front", cases([Neovim], [Run]))
"""`lca run` too in the long form, since it starts afresh for every turn."""


def opened(front, rig):
    rig.configure(autoApprove=True)
    return closing(front(rig))
