"""Random commands change the project as they change a plain copy of it, and undo and redo are exact."""

import os
import random
import shutil
import subprocess

import pytest

from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.editor import Editor
from lca_core.protocol.errors import LcaError
from lca_core.session.timeline import Timeline
from tests.support.projects import NUMBERED, commit, repository, shell, state_of

SEEDS = range(int(os.environ.get("LCA_TEST_SEEDS", "6")))
NAMES = ("a", "b.txt", "d", "d/c.txt", "d/e", "d/e/f.txt", "g h", "é", "x.local", "data", "data/db", ".vscode/s.json")
BRANCHES = ("main", "side", "topic/one")
FILE_OPERATIONS = (
    "echo {word} > {name}",
    "echo {word} >> {name}",
    "sed -i '{line}s/$/ {word}/' {name}",
    "printf '\\0{word}' > {name}",
    "head -c 1200000 /dev/zero | tr '\\0' {line} > {name}",
    ": > {name}",
    "touch {name}",
    "rm -f {name}",
    "rm -rf {name}",
    "rm -rf {name}; mkdir -p {name}; echo {word} > {name}/c.txt",
    "rm -rf {name}; echo {word} > {name}",
    "mkdir -p {name}",
    "mv -T {name} {other}",
    "cp -rT {name} {other}",
    "ln -sfnT {word} {name}",
    "chmod u+x,o-r {name}",
)
GIT_OPERATIONS = (
    "git add -A",
    "git add {name}",
    "git add -A; git commit -m {word}",
    "git commit -am {word}",
    "git commit --amend -m {word}",
    "git checkout {branch}",
    "git checkout -b {branch}",
    "git checkout --detach",
    "git checkout -- .",
    "git branch -D {branch}",
    "git branch -f {branch} HEAD~1",
    "git tag -a {word} -m {word}",
    "git reset --hard HEAD~1",
    "git reset --soft HEAD~1",
    "git reset",
    "git rm -rf {name}",
    "git mv {name} {other}",
    "git stash",
    "git stash -u",
    "git stash pop",
    "git stash drop",
    "git merge {branch}",
    "git merge --abort",
    "git rebase {branch}",
    "git rebase --abort",
    "git clean -fdx",
    "git pack-refs --all",
    "git gc -q",
    "git status",
)
FIXED_TIME = "export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000' GIT_EDITOR=true"


def random_command(draw):
    operations = []
    for _ in range(draw.randint(1, 4)):
        template = draw.choice(draw.choice((FILE_OPERATIONS, GIT_OPERATIONS)))
        name, other = (f"'{name}'" for name in draw.sample(NAMES, 2))
        word = f"w{draw.randrange(1000)}"
        branch = draw.choice(BRANCHES)
        operations.append(template.format(name=name, other=other, word=word, line=draw.randint(1, 9), branch=branch))
    return "; ".join((FIXED_TIME, *operations))


def build_project(rig):
    tracked = ("a", "b.txt", "d/c.txt", "d/e/f.txt", ".vscode/s.json")
    repository(rig, {".gitignore": "*.local\n/data/\n"} | {name: name + NUMBERED for name in tracked})
    rig.git("checkout", "-qb", "side")
    rig.write("b.txt", "side\n")
    rig.write(".vscode/s.json", "side\n")
    commit(rig, "side")
    rig.git("checkout", "-q", "main")
    rig.write("a", "second\n" + NUMBERED)
    commit(rig, "second")
    rig.git("pack-refs", "--all")
    rig.write("d/c.txt", "stashed\n")
    rig.git("stash")
    rig.write("x.local", "ignored\n")
    rig.write("data/db", "ignored\n")


@pytest.mark.parametrize("seed", SEEDS)
async def test_the_project_ends_as_a_plain_copy_does(rig, either_place, chat, seed):
    draw = random.Random(seed)
    build_project(rig)
    copy = shutil.copytree(rig.root, rig.outside / "copy", symlinks=True)
    timeline = Timeline(PathGuard(rig.root), Editor())
    original = state_of(rig.root)
    commands = []
    for _ in range(5):
        turn = [random_command(draw) for _ in range(draw.randint(1, 2))]
        commands += turn
        await chat.turn(*map(shell, turn))
        for command in turn:
            subprocess.run(["bash", "-c", command], cwd=copy, env=rig.env, capture_output=True, check=False)
        assert state_of(rig.root) == state_of(copy), (commands, rig.model.requests[-1].results[-2:])
    undone = await repeat(timeline.undo)
    assert state_of(rig.root) == original, (commands, undone)
    redone = await repeat(timeline.redo)
    assert state_of(rig.root) == state_of(copy), (commands, redone)


async def repeat(action):
    """Undo or redo until there is nothing left, and return all that was said."""
    said = []
    while True:
        try:
            said += await action()
        except LcaError as error:
            assert "There is nothing to" in error.message, (said, error)
            return said
