"""Help, the version and shell completion."""

import argparse
import re
import shlex
import subprocess
import sys

import pytest

from lca_core import __version__
from lca_core.frontends.cli import completion
from lca_core.frontends.cli.arguments import build_parser
from tests.support.rig import LCA


def parsers(parser):
    yield parser
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for each in action.choices.values():
                yield from parsers(each)


def test_everything_has_help_and_every_example_parses():
    top, commands = build_parser()
    for parser in parsers(top):
        assert parser.description and parser.format_help()
        assert all(action.help or isinstance(action.choices, dict) for action in parser._actions), parser.prog
        for example in re.findall(r"(?m)^  .*?\blca (\w[^|<)#\n]*)", parser.epilog):
            assert (words := shlex.split(example))[0] in commands and top.parse_args(words)


def test_the_version(rig):
    assert rig.lca("--version").stdout == f"lca {__version__}\n"


def test_a_wrong_argument_is_quoted_harmlessly(rig):
    assert "a\\x1b[2J\\u200f" in rig.lca("undo", "a\x1b[2J\u200f", status=2).stderr


def test_bash_completes(rig):
    rig.write("shot.png", "")
    lines = ["ch", "chat --cont", "run --mode p", "team re", "run --image sh", "completion z"]
    script = 'eval "$("$0" completion bash)"; f=$(complete -p lca | sed "s/.*-F \\([^ ]*\\).*/\\1/")\n'
    script += 'for l; do COMP_WORDS=(lca $l); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); $f; echo "${COMPREPLY[*]}"; done'
    done = subprocess.run(
        ["bash", "-c", script, LCA, *lines], cwd=rig.root, env=rig.env, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == ["chat checkpoint", "--continue", "plan", "resume", "shot.png", "zsh"]


@pytest.mark.parametrize(("shell", "words"), [("zsh", "#compdef lca"), ("fish", "complete -c lca")])
def test_other_shells_have_a_script(capsys, shell, words):
    completion.script(argparse.Namespace(shell=shell))
    assert words in capsys.readouterr().out


def test_lca_run_loads_nothing_that_only_the_chat_needs():
    code = "import sys, lca_core.frontends.cli.main, lca_core.frontends.cli.run; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"rich", "prompt_toolkit", "shtab", "markdown_it"}.intersection(loaded)
