"""A project that is a worktree, a submodule, or a folder of a larger repository."""

import pytest

from lca_core.protocol.editor import Decision
from tests.support.projects import commit, repository, shell, state_of
from tests.support.session import Chat

LOCAL = ("-c", "protocol.file.allow=always")


@pytest.fixture
async def open_in(rig, chat):
    """Start a chat in another folder, which becomes the rig's root."""
    chats = []
    rig.configure(autoApprove=True)
    repository(rig, {"a.txt": "one\n", "package/b.txt": "one\n"})

    def open_chat(folder):
        rig.root = folder
        chats.append(Chat(rig))
        return chats[-1]

    yield open_chat
    for each in chats:
        await each.manager.close()


def add_submodule(rig):
    rig.git("clone", "-q", ".", str(rig.outside / "library"))
    rig.git(*LOCAL, "submodule", "add", str(rig.outside / "library"), "libs/one")
    commit(rig)


@pytest.mark.parametrize("layout", ["worktree", "submodule", "package"])
async def test_a_commit_lands_and_is_undone(rig, either_place, open_in, layout):
    top = {"worktree": rig.outside / "tree", "submodule": rig.root / "libs/one", "package": rig.root}[layout]
    if layout == "worktree":
        rig.git("worktree", "add", str(top))
    elif layout == "submodule":
        add_submodule(rig)
    chat = open_in(top / "package" if layout == "package" else top)
    before = state_of(top)
    result = await chat.tool("execute_command", command="echo x > new.txt; git add -A; git commit -qm Agent")
    assert ": Agent" in result
    assert rig.git("log", "-1", "--format=%s") == "Agent\n"
    assert rig.git("status", "--porcelain") == ""
    assert chat.asked == []
    rig.lca("undo")
    assert state_of(top) == before


async def test_a_submodule_is_checked_out_and_committed_in_from_its_parent(rig, open_in):
    add_submodule(rig)
    rig.git("submodule", "deinit", "--all")
    chat = open_in(rig.root)
    before = state_of(rig.root)
    work = "cd libs/one; echo two > a.txt; git commit -qam Inner; cd ../..; git commit -qam Outer"
    await chat.turn(shell("git submodule update --init"), shell(work))
    assert rig.git("-C", "libs/one", "log", "-1", "--format=%s") == "Inner\n"
    assert rig.git("status", "--porcelain") == ""
    rig.lca("undo")
    assert state_of(rig.root) == before


@pytest.mark.parametrize("is_approved", [False, True])
async def test_a_checkout_that_reaches_above_the_project_is_whole_and_needs_a_person(rig, open_in, is_approved):
    rig.git("checkout", "-qb", "other")
    rig.write("a.txt", "other\n")
    rig.write("package/b.txt", "other\n")
    commit(rig)
    rig.git("checkout", "-q", "main")
    chat = open_in(rig.root / "package")
    chat.decisions = [Decision(is_approved)]
    await chat.turn(shell("git checkout other"))
    assert "outside the project" in chat.asked[0].danger
    assert rig.git("status", "--short", "--branch") == ("## other\n" if is_approved else "## main\n")


async def test_without_layers_such_a_checkout_is_not_made_at_all(rig, without_layers, open_in):
    rig.git("checkout", "-qb", "other")
    rig.write("a.txt", "other\n")
    rig.write("package/b.txt", "other\n")
    commit(rig)
    rig.git("checkout", "-q", "main")
    chat = open_in(rig.root / "package")
    assert "Git could not write" in await chat.tool("execute_command", command="git checkout other")
    assert rig.git("status", "--short", "--branch") == "## main\n"


async def test_a_member_builds_above_its_root_without_a_question_and_stays_warm(rig, open_in):
    chat = open_in(rig.root / "package")
    await chat.tool("execute_command", command="mkdir ../target; cp ../a.txt ../target/CACHEDIR.TAG")
    assert (await chat.tool("execute_command", command="cat ../target/*")).startswith("one\n")
    assert chat.asked == []
    assert not (rig.root.parent / "target").exists()


@pytest.mark.parametrize("is_approved", [False, True])
async def test_an_install_in_a_workspace_lands_whole_or_not_at_all(rig, open_in, is_approved):
    chat = open_in(rig.root / "package")
    chat.decisions = [Decision(is_approved)]
    packages = "mkdir -p ../node_modules/a node_modules; touch ../node_modules/a/index.js"
    await chat.turn(shell(f"{packages}; ln -s ../../node_modules/a node_modules/a; touch package.json"))
    assert chat.asked[0].danger == f"These lie outside the project: {rig.root.parent}/node_modules."
    assert sorted(path.name for path in rig.root.iterdir()) == (
        ["b.txt", "node_modules", "package.json"] if is_approved else ["b.txt"]
    )
    assert (rig.root / "node_modules/a/index.js").exists() == is_approved
