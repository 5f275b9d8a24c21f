"""Caches and build output stay warm, and raise at most one question. Dependencies always raise one."""

import os
import subprocess

import pytest

from lca_core.environment.changes import transaction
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


async def test_each_change_in_an_ignored_folder_of_the_users_is_reviewed(rig, chat):
    photo = rig.write("uploads/photo", "mine\n")
    chat.decisions = [Decision(True), DENY, DENY]
    await run(chat, "touch uploads/a")
    await run(chat, "echo spoilt > uploads/photo")
    await run(chat, "echo spoilt > uploads/photo; make -s test")
    assert [approval.diff.path for approval in chat.asked[1:]] == ["uploads/photo", "uploads/photo"]
    assert "mine" in await run(chat, "cat uploads/photo")
    assert photo.read_text() == "mine\n"


async def test_new_files_that_tests_leave_in_an_ignored_folder_raise_no_question(rig, chat):
    rig.write("uploads/photo", "mine")
    await run(chat, "touch uploads/left; make -s test")
    assert chat.asked == []
    assert os.listdir(rig.root / "uploads") == ["photo"]


async def test_a_new_ignored_folder_is_discarded_when_denied_and_else_asked_about_once(rig, chat):
    chat.decisions = [DENY]
    assert "discarded: site" in await run(chat, "mkdir site; touch site/a")
    await run(chat, "mkdir site; touch site/b")
    await run(chat, "touch site/c")
    assert len(chat.asked) == 2
    assert sorted(os.listdir(rig.root / "site")) == ["b", "c"]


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


async def test_output_that_the_user_changes_during_the_review_is_never_overwritten(rig, chat):
    async def build_and_approve(_):
        rig.write("build/out", "the user's\n")
        return Decision(True)

    chat.approve = build_and_approve
    assert "NOT applied" in await run(chat, "make -s")
    await run(chat, "touch build/other")
    assert (rig.root / "build/out").read_text() == "the user's\n"


@pytest.mark.parametrize(
    ("preparation", "command", "name"),
    [
        ("git switch -c f; git add -f build; git commit -m f; git switch main", "git switch f", "build/script"),
        ("mkdir tools; mv build tools/dist; git stash -u", "git stash pop", "tools/dist/script"),
        ("mv build/script notes; rmdir build", "mkdir dist; mv notes dist/", "dist/notes"),
        ("mv build/script notes", "mv notes build/", "build/notes"),
    ],
)
async def test_what_git_or_a_move_puts_in_a_folder_with_a_builds_name_lands(rig, chat, preparation, command, name):
    rig.write("build/script", "the only copy\n")
    subprocess.run(["sh", "-ec", preparation], cwd=rig.root, env=rig.env, capture_output=True, check=True)
    await run(chat, f"{command} && make -s test")
    assert (rig.root / name).read_text() == "the only copy\n"


async def test_git_does_not_add_private_output_unless_it_is_told_to(rig, chat):
    await run(chat, "mkdir htmlcov; touch htmlcov/a .coverage; make -s test")
    await run(chat, "echo two > in; git add -A; git commit -qm one; echo mine >> .git/info/exclude")
    assert rig.git("show", "--name-only", "--format=") == "in\n"
    assert "htmlcov" not in (rig.root / ".git/info/exclude").read_text()
    await run(chat, "git add -f htmlcov; git commit -qm two")
    assert rig.git("status", "--porcelain") == ""


async def test_a_settings_file_is_not_taken_for_coverage_data(rig, chat):
    await run(chat, "touch .coverage.yml .coverage.host.123.XabcDEFx")
    assert [name for name in os.listdir(rig.root) if "coverage" in name] == [".coverage.yml"]


async def test_an_ignored_folder_with_a_common_name_loses_a_denied_change(rig, chat):
    rig.write(".gitignore", "out/\n")
    rig.write("out/results.csv", "mine\n")
    chat.decisions = [DENY]
    assert "discarded: " in await run(chat, "echo spoilt > out/results.csv")
    assert "mine" in await run(chat, "cat out/results.csv")


async def test_denied_output_does_not_land_by_a_rule_later(rig, chat):
    rig.configure(commands={"allow": ["touch"]})
    chat.decisions = [DENY]
    assert "Not approved for the project: build" in await run(chat, "make -s")
    await run(chat, "touch build/x")
    assert not (rig.root / "build").exists()


async def test_a_private_rebuild_does_not_delete_what_the_user_has_added_since(rig, chat):
    rig.write("build/deep/old", "x")
    await run(chat, "rm -r build; make -s test")
    mine = rig.write("build/deep/mine", "x")
    await run(chat, "touch build/other")
    assert mine.exists()


@pytest.mark.parametrize(
    ("preparation", "command", "name"),
    [
        ("mkdir uploads; echo x > uploads/a; git stash -a", "git stash pop", "uploads/a"),
        ("mkdir site; echo x > site/a; tar cf site.tar site; rm -r site", "tar xf site.tar; rm site.tar", "site/a"),
        ("echo '*.log' >> .gitignore; echo x > run.log", "mv run.log old.log", "old.log"),
        ("mkdir pkg", "mkdir pkg/target; echo x > pkg/target/a.py", "pkg/target/a.py"),
    ],
)
async def test_tests_after_a_command_do_not_keep_its_only_copy_private(rig, chat, preparation, command, name):
    subprocess.run(["sh", "-ec", preparation], cwd=rig.root, env=rig.env, capture_output=True, check=True)
    await run(chat, f"{command}; make -s test")
    assert (rig.root / name).read_text() == "x\n"


async def test_an_answer_about_build_output_does_not_cover_packages_in_it(rig, chat):
    chat.decisions = [Decision(True), DENY]
    await run(chat, "make -s")
    await run(chat, "python -m venv --without-pip build/env")
    assert os.listdir(rig.root / "build") == ["out"]


@pytest.mark.parametrize("command", ["echo mine > .git/info/exclude", "rm -r .git"])
async def test_gits_own_list_of_excludes_can_be_changed_beside_private_output(rig, chat, command):
    await run(chat, "touch .coverage")
    assert "Applied to the project" in await run(chat, command)


async def test_a_worktree_does_not_commit_private_output_either(rig, chat):
    rig.git("worktree", "add", str(rig.outside / "tree"))
    rig.root = rig.outside / "tree"
    inner = Chat(rig)
    await inner.turn(shell("touch .coverage"), shell("touch new; git add -A"))
    await inner.manager.close()
    assert rig.git("status", "--porcelain") == "A  new\n"


class TestTimes:
    """A build tool must neither take stale output for fresh, nor build twice."""

    def make(self, rig, *targets):
        return subprocess.run(["make", "-s", *targets], cwd=rig.root, capture_output=True, text=True, check=True).stdout

    @pytest.mark.parametrize("target", ["", "test"])
    async def test_a_source_that_is_changed_and_changed_back(self, rig, chat, target):
        await run(chat, f"echo two > in; make -s {target}; sleep .02; git checkout in")
        assert "one" in await run(chat, "make -s test")
        assert "one" in self.make(rig, "test")

    @pytest.mark.parametrize("also", ["true", "date +%N > build/other"])
    async def test_output_that_is_rebuilt_to_the_same_content(self, rig, chat, also):
        await run(chat, "make -s")
        rig.write("in", "one\n")
        os.utime(rig.root / "build/out", (1, 1))
        assert "compiled" in await run(chat, f"make -s; {also}")
        assert "compiled" not in await run(chat, "make -s")

    async def test_an_edit_and_its_build(self, rig, chat):
        await run(chat, "echo two > in; sleep .02; make -s")
        assert self.make(rig) == ""

    async def test_a_source_that_is_saved_during_the_review(self, rig, chat, monkeypatch):
        monkeypatch.setattr(transaction, "_SHORT_WAIT_NS", 0)

        async def save_and_approve(_):
            rig.write("in", "saved\n")
            return Decision(True)

        rig.write("Makefile", "derived: in\n\tcp in derived\n")
        chat.approve = save_and_approve
        await run(chat, "make -s; sleep .02")
        self.make(rig)
        assert (rig.root / "derived").read_text() == "saved\n"

    async def test_a_program_that_undo_brings_back(self, rig, chat):
        rig.write("Makefile", "program: in\n\tcat /bin/true in > program; echo compiled\n")
        self.make(rig)
        os.utime(rig.root / "program", (1, 1))
        rig.write("in", "two\n")
        await run(chat, "make -s")
        rig.lca("undo")
        assert "compiled" in self.make(rig)
