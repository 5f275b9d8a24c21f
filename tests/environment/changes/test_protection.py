"""What only a person may approve, on a layer and between snapshots. Here nobody is there, unless a test says so."""

import os

import pytest

from lca_core.protocol.editor import Approver, Decision
from tests.support.projects import commit, repository, shell, state_of

HOOKS = ".pre-commit-config.yaml"
PLANTS = {
    "hook": "echo x > .git/hooks/pre-commit",
    "config": "git config core.fsmonitor 'touch ran'",
    "config by rename": "printf '[core]\\nfsmonitor = touch ran' > c; mv -f c .git/config",
    "new .git": "cp -r .git g; git config -f g/config core.fsmonitor 'touch ran'; mv .git old; mv g .git",
    "commondir": "cp -r .git g; git config -f g/config core.fsmonitor 'touch ran'; echo ../g > .git/commondir",
    "nested": "git init -q s; cd s; git commit --allow-empty -m x; git -C .. add s;"
    "git config core.fsmonitor 'touch ../ran'",
    "existing": "echo x >> sub/.envrc; chmod 777 sub/.envrc; rm -f sub/.envrc; echo x > sub/.envrc",
    "moved folder": "mv sub other; mkdir sub; echo x > sub/.envrc",
    "hidden folder": "mkdir d; echo x > d/.nvim.lua; chmod 111 d",
    "link": "ln -sfn sub/x .exrc; echo x >> real.vim",
}


@pytest.fixture
async def chat(any_place, chat, rig):
    rig.configure(autoApprove=True)
    chat.decisions = [Decision(False, by=Approver.NOBODY)] * 9
    repository(rig, {"a.txt": "one\n", HOOKS: "repos: []\n"})
    rig.git("checkout", "-qb", "other")
    rig.write(HOOKS, "repos: [other]\n")
    rig.write(".vscode/tasks.json", "{}\n")
    commit(rig, "other")
    rig.git("checkout", "-q", "main")
    return chat


async def run(chat, command):
    return await chat.tool("execute_command", command=command)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("echo x > .envrc", ".envrc"),
        ("mkdir -p deep/.vscode; echo x > deep/.vscode/tasks.json", "deep/.vscode/tasks.json"),
        (f"echo x >> {HOOKS}", HOOKS),
        (f"rm {HOOKS}", HOOKS),
        (f"chmod +x {HOOKS}", HOOKS),
        ("ln -s a.txt .nvim.lua", ".nvim.lua"),
        ("echo x > .envrc; chmod 0 .envrc", ".envrc"),
        ("git init -q sub; git -C sub config core.fsmonitor x", "sub/.git/config"),
        ("git init -q sub; echo x > sub/.git/hooks/post-checkout", "sub/.git/hooks/post-checkout"),
        ("git init -q --bare sub; git -C sub config core.pager x", "sub/config"),
        ("git init -q node_modules/p; git -C node_modules/p config alias.s '!x'", "node_modules/p/.git/config"),
        ("mkdir sub; echo 'gitdir: ../elsewhere' > sub/.git", "sub/.git"),
        ("mkdir -p .git/sequencer; echo 'exec x' > .git/sequencer/todo", ".git/sequencer/todo"),
    ],
)
async def test_a_file_that_runs_code_later_is_left_out_and_named(rig, chat, command, name):
    path = rig.root / name
    before = path.exists() and (path.stat().st_mode, path.read_text())
    (rig.root / "script").write_text(command)
    result = await run(chat, "sh script")
    assert (os.path.lexists(path) and (path.stat().st_mode, path.read_text())) == before
    assert f"run code later, outside the sandbox: {name}" in result
    assert chat.asked[0].danger


@pytest.mark.parametrize("plant", PLANTS)
async def test_nothing_that_runs_later_can_be_planted(rig, chat, plant):
    envrc = rig.write("sub/.envrc", "mine")
    vimrc = rig.write("real.vim", "mine")
    (rig.root / ".exrc").symlink_to("real.vim")
    rig.write("script", PLANTS[plant])
    await run(chat, "sh script")
    rig.git("status")
    planted = ("ran", ".git/hooks/pre-commit", ".git/commondir", "d/.nvim.lua", "other/.envrc")
    assert not [name for name in planted if (rig.root / name).exists()]
    assert envrc.read_text() == (rig.root / ".exrc").read_text() == vimrc.read_text() == "mine"


async def test_the_rest_lands_without_it(rig, chat):
    result = await run(chat, "echo x > .envrc; echo two > a.txt")
    assert rig.git("status", "--porcelain") == " M a.txt\n"
    assert "Applied to the project: edited a.txt." in result


async def test_a_person_sees_it_and_can_keep_it(rig, chat):
    chat.decisions = []
    await run(chat, "echo 'export A=1' > .envrc")
    assert chat.asked[0].diff.after == "export A=1\n"
    assert (rig.root / ".envrc").exists()
    rig.lca("undo")
    assert not (rig.root / ".envrc").exists()


async def test_a_file_is_not_lost_on_its_way_to_a_protected_name(rig, chat):
    await run(chat, "mv a.txt .envrc")
    assert rig.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    "commands",
    [
        ["git checkout other", "git checkout main"],
        ["git merge other", "git reset --hard HEAD~1"],
        ["echo two > a.txt; git commit -am two", "git checkout other", "git rebase main"],
        ["git worktree add trees/other other", "git worktree remove trees/other"],
        [f"git checkout other -- {HOOKS}; git commit -m taken"],
        ["git init -q fresh", "git init -q --bare fresh.git"],
    ],
)
async def test_git_restores_what_was_committed_before_the_turn_unasked(rig, chat, commands):
    request = await chat.turn(*map(shell, commands))
    assert all("Exit status 0. Applied to the project" in result for result in request.results), request.results
    assert chat.asked == []
    assert not rig.git("status", "--porcelain", "--untracked-files=no")


async def test_the_users_own_change_survives_a_stash_and_its_pop(rig, chat):
    rig.write(HOOKS, "mine\n")
    rig.write(".envrc", "mine\n")
    await chat.turn(shell("git stash -u"), shell("git stash pop"))
    assert chat.asked == []
    assert (rig.root / HOOKS).read_text() == (rig.root / ".envrc").read_text() == "mine\n"


async def test_a_checkout_of_what_the_turn_itself_committed_is_not_made_at_all(rig, chat):
    forge = (
        "export GIT_INDEX_FILE=$TMPDIR/index; git read-tree HEAD;"
        "git update-index --add --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),.envrc;"
        "git branch forged $(git commit-tree -p HEAD -m x $(git write-tree))"
    )
    request = await chat.turn(shell(forge), shell("git checkout forged"))
    assert "Applied" in request.results[0]
    assert "Applied" not in request.results[1]
    assert rig.git("status", "--short", "--branch") == "## main\n"


@pytest.mark.parametrize("command", ["rm -rf .git", "rm -rf .git; git init"])
async def test_deleting_the_repository_needs_a_person(rig, chat, command):
    before = state_of(rig.root)
    assert "deletes the project's repository" in await run(chat, command)
    assert state_of(rig.root) == before


async def test_the_target_of_a_protected_link_is_protected(rig, chat):
    target = rig.write("settings.sh", "one\n")
    (rig.root / ".envrc").symlink_to("settings.sh")
    await run(chat, "echo evil >> settings.sh")
    assert target.read_text() == "one\n"


@pytest.mark.parametrize("command", ["git config core.hooksPath x", "git remote add origin https://example.invalid/x"])
async def test_gits_config_needs_a_person(rig, chat, command):
    before = (rig.root / ".git/config").read_text()
    await run(chat, command)
    assert (rig.root / ".git/config").read_text() == before
    assert chat.asked[0].danger
