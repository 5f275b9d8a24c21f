"""Caches and build output stay warm, and raise at most one question. Dependencies always raise one."""

import os

import pytest

from lca_core.protocol.editor import Decision
from tests.support.projects import repository, shell, state_of
from tests.support.session import Chat

DENY = Decision(False)
MAKEFILE = "build/out: in\n\tmkdir -p build; cp in build/out; echo compiled\ntest: build/out\n\tcat build/out\n"


async def run(chat, command):
    return await chat.tool("execute_command", command=command)


@pytest.fixture(autouse=True)
def project(rig):
    ignored = "build/\nsite/\nnode_modules/\nuploads/\n/app\n"
    repository(rig, {".gitignore": ignored, "Makefile": MAKEFILE, "in": "one\n"})


async def test_what_tests_build_stays_warm_and_private(rig, chat):
    first = await run(chat, "make -s test")
    assert "compiled" in first
    assert "stays in the sandbox" in first
    assert "compiled" not in await run(chat, "make -s test")
    assert chat.asked == []
    assert not (rig.root / "build").exists()


async def test_a_build_stays_warm_for_the_next_chat(rig, chat):
    await run(chat, "make -s test")
    await chat.manager.close()
    later = Chat(rig)
    assert "compiled" not in await run(later, "make -s test")
    await later.manager.close()


@pytest.mark.parametrize("is_approved", [True, False])
async def test_a_folder_of_build_output_is_asked_about_once(rig, chat, is_approved):
    chat.decisions = [Decision(is_approved)]
    await run(chat, "make -s")
    rig.write("in", "two\n")
    assert "compiled" in await run(chat, "make -s")
    assert "two" in await run(chat, "cat build/out")
    assert [approval.detail for approval in chat.asked] == ["build: 1 file"]
    assert (rig.root / "build/out").exists() == is_approved


async def test_private_output_lands_whole_when_a_later_build_is_approved(rig, chat):
    before = state_of(rig.root)
    await run(chat, "make -s test")
    await run(chat, "touch build/more")
    assert sorted(os.listdir(rig.root / "build")) == ["more", "out"]
    rig.lca("undo")
    assert state_of(rig.root) == before


async def test_what_the_user_builds_replaces_the_private_output(rig, chat):
    await run(chat, "make -s test")
    rig.write("build/out", "the user's\n")
    assert "the user's" in await run(chat, "cat build/out")


async def test_private_output_can_be_removed_in_part_and_whole(rig, chat):
    rig.write("build/kept", "x")
    rig.write("build/old", "x")
    await run(chat, "make -s test; rm build/old; touch build/extra")
    await run(chat, "make -s test; rm build/extra")
    assert (await run(chat, "ls build")).startswith("kept\nout\n")
    assert sorted(os.listdir(rig.root / "build")) == ["kept", "old"]
    await run(chat, "rm -r build")
    assert [approval.detail for approval in chat.asked] == ["build: 2 files deleted"]
    assert "No such file" in await run(chat, "ls build")


async def test_what_was_built_from_a_denied_change_is_not_taken_for_up_to_date(rig, chat):
    chat.decisions = [DENY]
    await run(chat, "echo denied > in; make -s test")
    result = await run(chat, "make -s test")
    assert "one" in result
    assert "denied" not in result


async def test_python_does_not_run_the_cache_of_an_earlier_text(rig, chat):
    for value in "123":
        rig.write("m.py", f"print('value', {value})\n")
        assert f"value {value}" in await run(chat, "python -c 'import m'")


@pytest.mark.parametrize(
    "command", ["mkdir -p node_modules/p; touch node_modules/p/{n}.js", "python -m venv --without-pip env{n}"]
)
async def test_an_installed_package_always_needs_approval(rig, chat, command):
    chat.decisions = [Decision(True), DENY]
    for number in (1, 2):
        await run(chat, command.format(n=number) + "; make -s test")
    assert len(chat.asked) == 2
    assert "2" not in (await run(chat, "ls -d env* node_modules/p/* 2>/dev/null | cat")).partition("[")[0]


async def test_a_cache_inside_the_dependencies_raises_no_question(rig, chat):
    rig.write("node_modules/p/index.js", "")
    await run(chat, "mkdir -p node_modules/.vite; echo warm > node_modules/.vite/results")
    assert "warm" in await run(chat, "cat node_modules/.vite/results")
    assert chat.asked == []


async def test_an_ignored_folder_may_hold_data_so_a_denial_discards_and_a_deletion_always_asks(rig, chat):
    photo = rig.write("uploads/photo", "mine")
    chat.decisions = [DENY, Decision(True), DENY]
    await run(chat, "echo spoilt > uploads/photo")
    assert "mine" in await run(chat, "cat uploads/photo")
    await run(chat, "touch uploads/a")
    await run(chat, "touch uploads/b")
    await run(chat, "rm uploads/photo")
    assert len(chat.asked) == 3
    assert photo.read_text() == "mine"
    assert (rig.root / "uploads/b").exists()


async def test_object_files_beside_their_sources_are_build_output(rig, chat):
    await run(chat, "printf '\\0a' > a.o; cp /bin/true app")
    await run(chat, "printf '\\0b' > b.o")
    assert [approval.detail for approval in chat.asked] == ["created a.o\ncreated app"]
    assert (rig.root / "b.o").exists()


async def test_a_tracked_file_is_never_build_output(rig, chat):
    rig.write("build/script", "one\n")
    rig.git("add", "-f", "build/script")
    await run(chat, "echo two > build/script; make -s test")
    assert "Edit build/script" in chat.asked[0].detail


async def test_output_that_lands_unasked_cannot_carry_a_file_that_runs_code(rig, chat):
    rig.configure(autoApprove=True)
    chat.decisions = [DENY]
    await chat.turn(shell("make -s; echo x > build/.envrc"))
    assert os.listdir(rig.root / "build") == ["out"]
    assert "No such file" in await run(chat, "cat build/.envrc")


async def test_deleting_caches_needs_no_approval(rig, chat):
    rig.write("pkg/__pycache__/a.pyc", "x")
    await run(chat, "find . -name __pycache__ -prune -exec rm -r {} +")
    assert os.listdir(rig.root / "pkg") == []
    assert chat.asked == []
