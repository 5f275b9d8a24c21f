"""Commands and undo while the user, git or another chat changes the project too."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from lca_core.protocol.editor import Approver, Buffer, Decision
from tests.support.model_server import call
from tests.support.projects import NUMBERED, commit, is_paused, pause, repository, resume, shell, state_of
from tests.support.session import Chat, eventually

NOBODY = Decision(False, by=Approver.NOBODY)


@pytest.fixture(autouse=True)
def project(rig):
    rig.configure(autoApprove=True)
    repository(rig, {"a.txt": NUMBERED, "b.txt": "one\n"})


@asynccontextmanager
async def during(chat, before="true", after="true"):
    """Run the block in the middle of a command."""
    rig = chat.rig
    turn = asyncio.ensure_future(chat.turn(shell(f"{before}; {pause(rig)}; {after}")))
    await eventually(lambda: is_paused(rig) or turn.done(), "the command runs")
    try:
        yield
    finally:
        resume(rig)
        await turn


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


async def test_a_save_during_the_review_is_merged(rig, chat):
    rig.configure(autoApprove=False)

    async def save_and_approve(_):
        edit(rig.root / "a.txt", "line 20", "mine")
        return Decision(True)

    chat.approve = save_and_approve
    await chat.turn(shell("sed -i 's/^line 3$/agent/' a.txt"))
    assert (rig.root / "a.txt").read_text() == NUMBERED.replace("line 20", "mine").replace("line 3\n", "agent\n")


async def test_a_save_of_an_open_file_during_the_command_is_merged(rig, chat):
    async def open_paths():
        return [rig.root / "a.txt"]

    chat.open_paths = open_paths
    async with during(chat, before="sed -i 's/^line 3$/agent/' a.txt"):
        edit(rig.root / "a.txt", "line 20", "mine")
    assert (rig.root / "a.txt").read_text() == NUMBERED.replace("line 20", "mine").replace("line 3\n", "agent\n")
    assert chat.asked == []


@pytest.mark.parametrize("is_approved", [False, True])
async def test_a_conflict_goes_to_a_person_who_sees_what_would_be_replaced(rig, chat, is_approved):
    chat.decisions = [Decision(is_approved)]
    async with during(chat, before="echo agent > b.txt; echo new > c.txt"):
        rig.write("b.txt", "mine\n")
    (approval,) = chat.asked
    assert "overwrites changes made to b.txt" in approval.danger
    assert "-mine\n+agent" in approval.detail
    assert (rig.root / "b.txt").read_text() == ("agent\n" if is_approved else "mine\n")
    assert (rig.root / "c.txt").exists() == is_approved


async def test_a_file_that_the_user_adds_to_a_folder_is_not_deleted_with_it(rig, chat):
    rig.write("folder/old", "x")
    chat.decisions = [NOBODY]
    async with during(chat, before="rm -r folder"):
        mine = rig.write("folder/mine", "mine")
    assert mine.exists()


async def test_a_file_that_the_user_renames_during_a_command_does_not_just_come_back(rig, chat):
    chat.decisions = [NOBODY]
    async with during(chat, before="sed -i s/one/two/ b.txt"):
        (rig.root / "b.txt").rename(rig.root / "c.txt")
    assert not (rig.root / "b.txt").exists()


async def test_a_commit_does_not_land_once_the_user_has_switched_branches(rig, chat):
    async with during(chat, before="echo agent > b.txt; git commit -qam agent"):
        rig.git("switch", "-c", "topic")
    assert rig.git("status", "--porcelain") == ""
    assert rig.git("log", "--all", "--format=%s") == "first\n"


async def test_undo_on_another_branch_leaves_the_commit_and_the_index(rig, either_place, chat):
    rig.git("branch", "older")
    rig.write("mine.txt", "not committed before\n")
    await chat.turn(shell("git add -A; git commit -qm agent"))
    rig.git("switch", "older")
    before = state_of(rig.root)
    assert "branch main" in rig.lca("undo").stdout
    assert state_of(rig.root) == before
    rig.git("switch", "main")
    rig.lca("undo")
    assert rig.git("status", "--porcelain") == "?? mine.txt\n"


@pytest.mark.parametrize("operation", ["rebase", "merge"])
async def test_undo_does_not_bring_back_an_operation_after_the_user_has_moved_on(rig, either_place, chat, operation):
    for branch in ("other", "topic"):
        rig.git("switch", "-c", branch, "main")
        rig.write("b.txt", f"{branch}\n")
        commit(rig, branch)
    await chat.turn(shell(f"git {operation} other"))
    await chat.turn(shell(f"git {operation} --abort"))
    rig.git("commit", "--allow-empty", "-m", "mine")
    before = state_of(rig.root)
    assert "git's HEAD" in rig.lca("undo").stdout
    assert state_of(rig.root) == before


async def test_a_merged_index_keeps_its_flags(rig, chat):
    async with during(chat, before="git update-index --skip-worktree a.txt; git update-index --assume-unchanged b.txt"):
        rig.write("mine.txt", "x")
        rig.git("add", "mine.txt")
    assert rig.git("ls-files", "-v") == "S a.txt\nh b.txt\nH mine.txt\n"


async def test_a_commit_does_not_land_over_one_that_the_user_made_meanwhile(rig, chat):
    async with during(chat, before="echo agent > b.txt; git commit -qam agent"):
        rig.git("commit", "--allow-empty", "-m", "mine")
    assert rig.git("log", "--format=%s") == "mine\nfirst\n"
    assert rig.git("status", "--porcelain") == ""
    assert "conflict with later changes to branch main" in rig.model.requests[-1].results[-1]


async def test_what_the_user_stages_during_a_command_is_merged_into_its_index(rig, chat):
    async with during(chat, before="echo agent > b.txt; git add b.txt"):
        rig.write("mine.txt", "x")
        rig.git("add", "mine.txt")
    assert rig.git("status", "--porcelain") == "M  b.txt\nA  mine.txt\n"


async def test_nothing_lands_in_git_while_git_holds_its_lock(rig, chat):
    async with during(chat, before="echo agent > b.txt; git add b.txt"):
        rig.write(".git/index.lock", "")
    assert ".git/index.lock" in rig.model.requests[-1].results[-1]
    assert (rig.root / "b.txt").read_text() == "one\n"


@pytest.mark.parametrize(
    "steps",
    [
        [("switch", "feature")],
        [("merge", "feature")],
        [("commit", "--allow-empty", "-m", "mine")],
        [("worktree", "add", "../elsewhere/second", "feature")],
        [("worktree", "add", "inner", "feature")],
        [("stash", "pop")],
    ],
    ids=lambda steps: " ".join(steps[0][:3]),
)
async def test_undo_leaves_what_the_users_git_did_during_a_command(rig, either_place, chat, steps):
    rig.git("switch", "-c", "feature")
    rig.write("b.txt", "feature\n")
    rig.write("new/.vscode/settings.json", "{}\n")
    commit(rig)
    rig.git("switch", "main")
    rig.write("a.txt", "stashed\n")
    rig.git("stash")
    async with during(chat, after="touch made"):
        for arguments in steps:
            rig.git(*arguments)
        users = state_of(rig.root)
    assert (rig.root / "made").exists()
    rig.lca("undo")
    assert state_of(rig.root) == users
    assert chat.asked == []


async def test_another_chats_edit_during_a_command_stays_its_own(rig, either_place, chat):
    other = Chat(rig)
    async with during(chat, after="sed -i 's/^line 3$/agent/' a.txt"):
        await other.turn(call("replace_in_file", path="a.txt", search="line 20", replace="other"))
    await other.manager.close()
    rig.lca("undo")
    assert (rig.root / "a.txt").read_text() == NUMBERED.replace("line 20", "other")


class TestUnsavedText:
    TYPED = NUMBERED + "typed\n"

    @pytest.fixture
    async def chat(self, chat, rig):
        path = rig.root / "a.txt"
        chat.text = self.TYPED.encode()

        async def unsaved_paths():
            return [path] if chat.text else []

        async def buffer(asked):
            return Buffer(1, chat.text) if asked == path else None

        async def end_write(_, written):
            chat.text = None if written else chat.text

        chat.unsaved_paths = unsaved_paths
        chat.buffer = buffer
        chat.end_write = end_write
        chat.decisions = [NOBODY]
        return chat

    async def test_a_command_sees_it_and_does_not_save_it(self, rig, chat):
        assert "typed" in await chat.tool("execute_command", command="cat a.txt; touch a.txt; echo x > b.txt")
        assert (rig.root / "a.txt").read_text() == NUMBERED

    async def test_a_commands_edit_is_merged_with_it_and_undo_keeps_it(self, rig, either_place, chat):
        await chat.turn(shell("sed -i 's/^line 3$/agent/' a.txt"))
        assert (rig.root / "a.txt").read_text() == self.TYPED.replace("line 3\n", "agent\n")
        rig.lca("undo")
        assert (rig.root / "a.txt").read_text() == self.TYPED

    @pytest.mark.parametrize(
        "command",
        ["git commit -am x", "git add -A", "git stash", "git checkout -- a.txt", "git reset --hard", "sh script"],
    )
    async def test_git_does_not_touch_it_without_a_person(self, rig, chat, command):
        rig.write("script", "git restore a.txt")
        before = state_of(rig.root)
        await chat.turn(shell(command))
        assert "your unsaved text in a.txt" in chat.asked[0].danger
        assert state_of(rig.root) == before
        assert chat.text

    async def test_an_edit_beside_git_needs_no_person(self, rig, chat):
        await chat.turn(shell("sed -i 's/^line 3$/agent/' a.txt; git diff; git branch topic"))
        assert (rig.root / "a.txt").read_text().endswith("typed\n")
        assert chat.asked == []

    async def test_a_commit_of_other_files_needs_no_person(self, rig, chat):
        await chat.turn(shell("echo two > b.txt; git commit -m two b.txt"))
        assert rig.git("log", "--format=%s") == "two\nfirst\n"
        assert chat.asked == []

    async def test_a_build_of_it_is_not_kept_once_it_is_discarded(self, rig, chat):
        rig.configure(autoApprove=False)
        rig.write(
            "Makefile", "build/out: a.txt\n\tmkdir -p build; cp a.txt build/out\ntest: build/out\n\ttail -1 build/out\n"
        )
        assert "typed" in await chat.tool("execute_command", command="make -s test")
        chat.text = None
        assert "line 29" in await chat.tool("execute_command", command="make -s test")
