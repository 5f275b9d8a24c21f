"""Ignore rules mean what they mean to git."""

import os
import random
import subprocess

import pytest

from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.walk import walk
from tests.support.projects import ignored_names, tracked_names

FOLDERS = ["a", "b", "ab", "B", "a.d", "é"]
FILES = ["c", "C", "a.c", "b.o", "ab.o", ".c", "c ", "#c", "!c", "[c]", "ü", "-", "c\\"]
PIECES = [*FOLDERS, *FILES, "*", "*", "**", "***", "?", "??", "*.*", "*.o", "a*", "*b*", "*a*c", "?.?", "\\#c", "\\!c"]
PIECES += ["[a-c]", "[!a]", "[^a]*", "[c-a]", "[]c]", "[a/]", "[a-]", "[", "[[:lower:]]", "[[:no:]]", "\\[c]", "c\\ "]


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture(params=["with git", "without git"])
def git(request, monkeypatch):
    """Run git, whether or not LCA can find it."""
    path = os.environ["PATH"]
    if request.param == "without git":
        monkeypatch.setenv("PATH", "")

    def run(folder, *args, given=""):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@b", "-c", "protocol.file.allow=always", *args]
        env = os.environ | {"PATH": path}
        done = subprocess.run(command, cwd=folder, env=env, input=given, capture_output=True, text=True)
        assert done.returncode == 0 or (args[0] == "check-ignore" and done.returncode == 1), done.stderr
        return set(done.stdout.split("\0")[:-1])

    return run


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def commit(git, folder, files, *options):
    fill(folder, files)
    git(folder, "init", *options)
    git(folder, "add", "-f", *files)
    git(folder, "commit", "-m", "a")


def listed(root, top="."):
    return {entry.name for entry in walk(PathGuard(root), root / top, recursive=True) if not entry.is_folder}


def random_ignore_file(rng):
    lines = []
    for _ in range(rng.randint(1, 5)):
        pattern = "/".join(rng.choices(PIECES, k=rng.choice((1, 1, 1, 2, 2, 3))))
        lines.append(rng.choice(("", "", "", "!", "!", "/", "!/")) + pattern + rng.choice(("", "", "", "/", " ")))
    return rng.choice(("", "\ufeff")) + rng.choice(("\n", "\r\n")).join(lines)


@pytest.mark.parametrize("seed", range(4))
def test_random_rules_ignore_what_git_check_ignore_does(root, git, seed):
    rng = random.Random(seed)
    files = {"/".join([*rng.choices(FOLDERS, k=rng.randint(0, 3)), rng.choice(FILES)]) for _ in range(120)}
    fill(root, dict.fromkeys(files, ""))
    folders = {name[: end + 1] for name in files for end in range(len(name)) if name[end] == "/"}
    tracked = set(rng.sample(sorted(files), 8))
    git(root, "init")
    git(root, "--literal-pathspecs", "add", "--", *tracked)
    tracked |= {folder for folder in folders if any(name.startswith(folder) for name in tracked)}
    sources = [".gitignore", ".git/info/exclude", "../home/.config/git/ignore"]
    sources += [f"{folder}.gitignore" for folder in rng.sample(sorted(folders), 6)]
    # With a final slash, git would also test the empty name inside the folder.
    question = "\0".join(name.removesuffix("/") for name in files | folders)
    assert tracked_names(root, files | folders) == tracked
    for _ in range(25):
        rules = {source: random_ignore_file(rng) for source in sources}
        fill(root, rules)
        matched = git(root, "check-ignore", "--no-index", "-z", "--stdin", given=question)
        expected = {name for name in files | folders if name.removesuffix("/") in matched} - tracked
        assert ignored_names(root, files | folders) == expected, rules
        assert listed(root) == git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard"), rules


def test_the_last_match_wins_without_a_repository(root):
    fill(root, {".gitignore": "*\n!*.*\n!*/\n", "core/retry.go": "", "core/binary": ""})
    assert listed(root) == {".gitignore", "core/retry.go"}
    assert tracked_names(root, ["core/", "core/retry.go"]) == set()


def test_names_need_not_exist(root, git):
    commit(git, root, {".gitignore": "out/\n*.log\n", "out/kept.c": ""})
    (root / "out/kept.c").unlink()
    (root / "link").symlink_to("out")
    names = ["new/out/", "new/out", "new/out/a/b.c", "out/", "out/kept.c", "out/*", "link/a.log", ":a.log"]
    names += ["node_modules/", "__pycache__/a.pyc"]
    assert ignored_names(root, names) == {"new/out/", "new/out/a/b.c", "out/*", "link/a.log", ":a.log"}
    assert tracked_names(root, names) == {"out/", "out/kept.c"}


@pytest.mark.parametrize(("version", "hashes"), [("2", "sha1"), ("3", "sha256"), ("4", "sha1")])
def test_a_tracked_file_is_never_left_out(root, git, version, hashes):
    tracked = {".gitignore": "lib/\n*.o\n", f"lib/{'a' * 200}.js": "", "node_modules/m/a.js": "", "z.o": ""}
    commit(git, root, tracked, f"--object-format={hashes}")
    fill(root, dict.fromkeys(["lib/b.js", "node_modules/m/b.js", "node_modules/n/a.js", "b.o"], ""))
    assert listed(root) == set(tracked)
    git(root, "add", "--force", "--intent-to-add", "b.o")
    git(root, "update-index", "--index-version", version)
    assert listed(root) == {*tracked, "b.o"}


@pytest.mark.parametrize("kind", ["clone", "submodule", "worktree"])
def test_a_repository_inside_the_project_has_its_own_rules(root, git, kind):
    library = root.parent / "library"
    commit(git, library, {".gitignore": "*.inner\n", "kept.inner": ""})
    commit(git, root, {".gitignore": "*.outer\n"})
    if kind == "worktree":
        git(library, "worktree", "add", root / "sub")
    else:
        git(root, *(["clone"] if kind == "clone" else ["submodule", "add"]), library, "sub")
    git_folder = {"clone": root / "sub/.git", "submodule": root / ".git/modules/sub", "worktree": library / ".git"}
    fill(git_folder[kind], {"info/exclude": "*.excluded\n"})
    names = ["sub/a.outer", "sub/a.inner", "sub/kept.inner", "sub/a.excluded", "a.excluded"]
    fill(root, dict.fromkeys(names, ""))
    assert ignored_names(root, names) == {"sub/a.inner", "sub/a.excluded"}
    assert tracked_names(root, [*names, "sub/"]) == {"sub/", "sub/kept.inner"}
    assert listed(root).intersection(names) == {"sub/a.outer", "sub/kept.inner", "a.excluded"}
    assert listed(root / "sub") == {".gitignore", "a.outer", "kept.inner"}


def test_an_empty_git_folder_begins_no_repository(root):
    fill(root, {".gitignore": "*.log\n", "sub/a.log": ""})
    (root / "sub/.git").mkdir()
    assert listed(root) == {".gitignore"}


def test_the_repository_above_the_project_counts(root, git):
    commit(git, root, {".gitignore": "/app/dist/\n*.log\n", "app/dist/kept.js": ""})
    fill(root, dict.fromkeys(["app/dist/a.js", "app/a.log", "app/a.js"], ""))
    assert listed(root / "app") == {"a.js", "dist/kept.js"}


def test_a_project_that_its_repository_ignores_was_opened_on_purpose(root, git):
    commit(git, root, {".gitignore": "*\n"})
    fill(root, {"../home/.config/git/ignore": "*.mine\n", "code/app/.gitignore": "*.log\n"})
    fill(root / "code/app", dict.fromkeys(["a.py", "a.log", "a.mine"], ""))
    assert listed(root / "code/app") == {".gitignore", "a.py"}
    assert ignored_names(root / "code/app", ["a.py"]) == {"a.py"}


def test_an_ignored_folder_is_listed_when_it_is_asked_for(root):
    fill(root, {".gitignore": "out/\n*.o\n", "out/deep/a.o": "", "node_modules/m/a.js": ""})
    assert listed(root, "out") == {"out/deep/a.o"}
    assert listed(root, "out/deep") == {"out/deep/a.o"}
    assert listed(root, "node_modules/m") == {"node_modules/m/a.js"}


def test_changes_to_gits_settings_count(root, git):
    commit(git, root, {".gitignore": "*.LOG\nOut\n", "Kept.log": ""})
    fill(root.parent / "home", {"my list": "*.mine\n", ".config/git/ignore": "*.default\n"})
    names = ["a.mine", "a.default", "a.log", "out/", "kept.log"]
    assert ignored_names(root, names) == {"a.default"}
    git(root, "config", "--global", "core.excludesFile", "~/my list")
    assert ignored_names(root, names) == {"a.mine"}
    git(root, "config", "core.ignoreCase", "true")
    assert ignored_names(root, names) == {"a.mine", "a.log", "out/"}


def test_a_global_list_that_an_included_file_names_counts(root):
    home = root.parent / "home"
    fill(home, {".gitconfig": "[include]\npath = more\n", "more": "[core]\nexcludesFile = ~/one\n"})
    fill(home, {"one": "a\n", "other": "b\n"})
    assert ignored_names(root, ["a", "b"]) == {"a"}
    fill(home, {"more": "[core]\nexcludesFile = ~/other\n"})
    assert ignored_names(root, ["a", "b"]) == {"b"}


def test_a_very_large_ignore_file_is_obeyed(root):
    many = "".join(f"generated/file_{number}.txt\n" for number in range(60_000))
    fill(root, {".gitignore": f"{many}{'*' * 2000}.log\nprivate/\n", "private/a.txt": "", "a.log": ""})
    assert listed(root) == {".gitignore"}


def test_an_ignore_file_that_is_a_link_or_a_pipe_is_not_read(root):
    fill(root, {"rules": "*\n", "sub/a": ""})
    (root / ".gitignore").symlink_to("rules")
    os.mkfifo(root / "sub/.gitignore")
    assert ignored_names(root, ["rules", "sub/a"]) == set()


def test_no_program_of_the_project_is_run(root, git, monkeypatch):
    commit(git, root / "sub", {".gitignore": "*\n"})
    fill(root, {"bin/git": f"#!/bin/sh\n: > {root}/ran\n"})
    (root / "bin/git").chmod(0o755)
    git(root / "sub", "config", "core.fsmonitor", str(root / "bin/git"))
    monkeypatch.setenv("PATH", f"{root}/bin:{os.environ['PATH']}")
    assert listed(root) == {"bin/git", "sub/.gitignore"}
    assert not (root / "ran").exists()
