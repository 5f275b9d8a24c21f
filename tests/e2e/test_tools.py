"""The file and command tools, through `lca run`."""

import os
import re
import stat

import pytest

from tests.support.model_server import call
from tests.support.projects import is_paused, pause
from tests.support.rig import BUGGY, alive, until


@pytest.mark.parametrize("path", ["../elsewhere/note.txt", "{outside}/note.txt", "link/note.txt"])
def test_file_tools_stay_inside_the_project(rig, path):
    note = rig.outside / "note.txt"
    note.write_text("private words")
    (rig.root / "link").symlink_to(rig.outside)
    path = path.format(outside=rig.outside)
    rig.turn(
        call("read_file", path=path),
        call("replace_in_file", path=path, search="private", replace="x"),
        call("write_file", path=path + ".new", content="x"),
        call("delete_file", path=path),
    )
    assert len(rig.model.requests[-1].results) == 4 and "private words" not in rig.model.requests[-1].text
    assert list(rig.outside.iterdir()) == [note] and note.read_text() == "private words"


def test_the_project_root_cannot_be_deleted(rig):
    calc = rig.write("calc.py", BUGGY)
    rig.tool("delete_file", path=".")
    assert calc.exists()


@pytest.mark.parametrize(
    ("before", "search", "replace", "after"),
    [
        pytest.param(b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\nc\r\n", id="crlf"),
        pytest.param(b"\xef\xbb\xbfone\ntwo", "one", "1", b"\xef\xbb\xbf1\ntwo", id="bom-no-final-newline"),
        pytest.param(b"# caf\xe9\nx = 1\n", "x = 1", "x = 2", b"# caf\xe9\nx = 2\n", id="latin-1"),
        pytest.param("“a” – b\n“keep”\n".encode(), '"a" - b', "c", "c\n“keep”\n".encode(), id="smart-quotes"),
        pytest.param(b"if a:\n    x()\n    y()\n", "x()\ny()", "x()\nz()", b"if a:\n    x()\n    z()\n", id="indent"),
        pytest.param(b"p = 1\n", "p = 1", r"p = '\1$&'", b"p = '\\1$&'\n", id="no-regex"),
        pytest.param(b"x = 1\ny = 2\nx = 1\n", "x = 1", "x = 9", b"x = 1\ny = 2\nx = 1\n", id="ambiguous-refused"),
        pytest.param(b"limit = 100\n", "limit = 200", "limit = 5", b"limit = 100\n", id="other-text-refused"),
    ],
)
def test_an_edit_changes_only_the_bytes_that_it_means(rig, before, search, replace, after):
    path = rig.write("f.py", before)
    path.chmod(0o755)
    rig.tool("replace_in_file", path="f.py", search=search, replace=replace)
    assert path.read_bytes() == after and stat.S_IMODE(path.stat().st_mode) == 0o755


def test_huge_and_binary_content_is_bounded(rig):
    rig.write("big.log", "a line of the log\n" * 500_000)
    rig.write("blob.bin", bytes(range(256)) * 4000)
    log, blob = rig.tool("read_file", path="big.log"), rig.tool("read_file", path="blob.bin")
    output = rig.tool("execute_command", command="seq 3000000; echo end-$((6*7))")
    assert "a line of the log" in log and len(log) < 100_000
    assert len(blob) < 1000
    assert "end-42" in output and len(output) < 100_000


def test_a_command_that_waits_for_input_or_leaves_a_child_does_not_hang(rig):
    rig.turn(call("execute_command", command="cat; sleep 100 & echo up-$((6*7))"), seconds=20)
    assert "up-42" in rig.model.requests[-1].results[0]


def test_the_handle_of_long_output_gives_the_rest(rig):
    def follow(request):
        handle, line = re.search(r'path="(output:\w+)", start_line=(\d+)', request.results[-1]).groups()
        return call("read_file", path=handle, start_line=int(line), end_line=int(line) + 1)

    rig.turn(call("execute_command", command="seq 100000"), follow)
    output, rest = rig.model.requests[-1].results
    last_shown = int(output.partition("\n[...")[0].splitlines()[-1])
    assert rest.splitlines()[1:] == [str(last_shown + 1), str(last_shown + 2)] and "\n100000\n" in output


def test_every_part_of_a_file_with_one_huge_line_can_be_read(rig):
    rig.write("min.js", "a" * 40_000 + "NEEDLE" + "b" * 40_000)

    def follow(request):
        return call("read_file", path=re.search(r"output:\w+", request.results[-1])[0], start_line=21, end_line=21)

    rig.turn(call("read_file", path="min.js"), follow)
    assert ["NEEDLE" in result for result in rig.model.requests[-1].results] == [False, True]


def test_listing_and_searching_pass_over_what_is_ignored_private_or_outside(rig):
    for name in ("src/a.py", "src/deep/b.ts", "src/gen/c.py", "x.log", "keep.log", ".ssh/id", "node_modules/m.js"):
        rig.write(name, "one\nThe Needle(\n")
    rig.write(".gitignore", "*.log\r\n!keep.log\r\n\\\r\n")
    rig.write("src/.gitignore", "gen/")
    (rig.outside / "far.py").write_text("Needle")
    (rig.root / "link").symlink_to(rig.outside)
    (rig.root / "far.py").symlink_to(rig.outside / "far.py")
    rig.turn(
        call("list_files"),
        call("list_files", path="src", glob="*.{py,ts}"),
        call("grep", pattern="needle", ignore_case=True),
        call("grep", pattern="Needle(", glob="*.py"),
    )
    top, globbed, found, literal = (result.splitlines() for result in rig.model.requests[-1].results)
    assert top == [".gitignore", "far.py", "keep.log", "link", "src/"]
    assert globbed == ["src/a.py", "src/deep/b.ts"]
    assert found == [f"{name}:2: The Needle(" for name in ("keep.log", "src/a.py", "src/deep/b.ts")]
    assert literal[0] == "src/a.py:2: The Needle(" and "searched as text" in literal[1]


def test_private_folders_are_out_of_reach_inside_the_root(rig):
    (rig.home / ".aws").mkdir()
    (rig.home / ".aws/credentials").write_text("private words")
    (rig.home / "alias").symlink_to(rig.setup)
    rig.root = rig.home
    reads = (call("read_file", path=path) for path in (".lca/setup.json", "~/.aws/credentials", "alias"))
    rig.turn(*reads, call("delete_file", path=".aws"), flags=("--yes", "--mode", "act"))
    assert all("off limits" in result for result in rig.model.requests[-1].results)


def test_links_survive_an_edit_and_are_deleted_without_their_target(rig):
    real = rig.write("real/a.txt", "one\n")
    (rig.root / "a.txt").symlink_to(real)
    (rig.root / "out").symlink_to(rig.outside)
    rig.turn(
        call("read_file", path="a.txt"),
        call("write_file", path="a.txt", content="two"),
        call("delete_file", path="out"),
    )
    assert (rig.root / "a.txt").is_symlink() and real.read_text() == "two\n"
    assert rig.outside.is_dir() and not (rig.root / "out").is_symlink()
    rig.tool("delete_file", path="real")
    assert not real.parent.exists()


def test_a_rewrite_of_a_file_that_changed_since_it_was_read_is_refused(rig):
    path = rig.write("a.txt", "one\n")
    rig.turn(call("read_file", path="a.txt"))
    path.write_text("one\nthe user's line\n")
    rig.turn(call("write_file", path="a.txt", content="two\n"), flags=("--yes", "--continue"))
    assert "the user's line" in path.read_text() and "Read it again" in rig.model.requests[-1].results[-1]


def test_a_pipe_is_not_read(rig):
    os.mkfifo(rig.root / "pipe")
    rig.turn(call("read_file", path="pipe"), call("grep", pattern="x"))
    assert "not a regular file" in rig.model.requests[-1].results[0]


def test_a_timeout_ends_the_whole_group(rig):
    command = f"trap '' TERM; sh -c 'sleep 100; : {rig.root}' & echo begun; wait"
    result = rig.tool("execute_command", command=command, timeout=1)
    assert "begun" in result and "timed out after 1 s" in result
    until(lambda: not alive(f": {rig.root}"), "the children are gone")


def test_a_command_does_not_outlive_a_killed_lca(rig):
    rig.model.script(call("execute_command", command=f"{pause(rig)}; : {rig.root}"))
    process = rig.start("run", "--yes", "Go")
    until(lambda: is_paused(rig), "the command runs")
    assert alive(f": {rig.root}")
    process.kill()
    process.communicate()
    until(lambda: not alive(f": {rig.root}"), "the command is gone")


def test_a_command_has_the_users_path_no_pager_and_its_real_status(rig):
    rig.write("bin/mine", "#!/bin/sh\necho $GIT_PAGER $PWD; exit 7").chmod(0o755)
    rig.env["PATH"] += f":{rig.root}/bin"
    assert rig.tool("execute_command", command="mine") == f"cat {rig.root}\n[Exit status 7.]"
