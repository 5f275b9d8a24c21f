"""What each Linux back end shows of a home folder that the test has made."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from lca_core.config.schema import from_flat
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.sandbox import private_folders
from lca_core.environment.sandbox.allowed_folders import allow_folder, allowed_folders
from lca_core.environment.sandbox.process import Monitor
from lca_core.environment.sandbox.sandbox import Access, ProjectView, Sandbox
from lca_core.environment.sandbox.shell import find_shell
from lca_core.guards.secrets import Redactor
from lca_core.protocol.errors import StorageError
from tests.environment.sandbox.test_confinement import backend_named

PRIVATE = "plum-Tiger-4471"


class Home:
    """Runs every command in one `Sandbox`, as a chat does."""

    def __init__(self, rig, backend):
        self.folder = rig.home
        self.backend = backend_named(backend)
        self.settings = {}
        self.variables = {"HOME": str(rig.home), "PATH": "/usr/bin:/bin"}
        self.open(rig.root)

    def open(self, root):
        self.root = root
        self.sandbox = Sandbox(PathGuard(root), find_shell(variables=os.environ), Redactor(), variables=self.variables)

    def write(self, name, text=PRIVATE):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def program(self, name, script):
        path = self.write(name, f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    def add_to_path(self, name):
        self.variables["PATH"] += f":{self.folder / name}"

    async def run(self, command, access=None):
        output = []
        argv = ["/bin/sh", "-c", command]
        try:
            async with self.sandbox.prepare(
                argv, from_flat(self.settings), self.backend, access or Access(), ProjectView()
            ) as it:
                await it.run(Monitor(output.append, 60))
        finally:
            await self.sandbox.close()
        return "".join(output)

    async def readable(self, *names):
        return [name for name in names if PRIVATE in await self.run(f"cat '{self.folder / name}'")]

    async def offered_after(self, command):
        return self.sandbox.hidden_folders_in(await self.run(command), from_flat(self.settings))


@pytest.fixture(params=["bubblewrap", "landlock"])
def user(request, rig, monkeypatch):
    monkeypatch.setenv("HOME", str(rig.home))
    monkeypatch.delenv("LCA_HOME", raising=False)
    return Home(rig, request.param)


async def test_private_files_can_be_neither_read_nor_listed(user):
    names = ("other/.env", "Documents/letter.txt", ".m2/settings.xml", ".bashrc", ".config/app/x", ".local/share/app/x")
    for name in names:
        user.write(name)
    assert await user.readable(*names) == []
    assert "Documents" not in await user.run("ls ~")


async def test_a_write_to_the_home_folder_fails(user):
    assert (await user.run("touch ~/new || echo refused")).endswith("refused\n")


async def test_a_project_outside_the_home_does_not_show_its_neighbours(user, rig):
    for name in ("app", "other"):
        (rig.home.parent / name).mkdir()
    (rig.home.parent / "other/notes.txt").write_text(PRIVATE)
    user.open(rig.home.parent / "app")
    assert PRIVATE not in await user.run("grep -r . ..; cat ../other/notes.txt")
    assert await user.offered_after("cat ../other/notes.txt") == [rig.home.parent / "other"]


async def test_other_homes_and_media_are_hidden(user, rig, monkeypatch):
    media = rig.home.parent / "media"
    monkeypatch.setattr(private_folders, "_HOMES_AND_MEDIA", (str(media),))
    assert await user.readable(user.write(media / "drive/photo")) == []


@pytest.mark.parametrize("folder", ["bin", ".local/bin", "work/app/bin", ".fly/bin", "."])
async def test_a_folder_on_path_does_not_show_its_parent(user, folder):
    user.write(".local/lib/library", "")
    user.program(f"{folder}/build", "echo built")
    user.add_to_path(folder)
    assert await user.readable(user.write(Path(folder).parent / "config.yml")) == []
    assert (await user.run("build") == "built\n") == (folder != ".")


async def test_a_link_on_path_brings_its_toolchain(user):
    user.write("opt/tool/lib/data", "loaded")
    program = user.program("opt/tool/bin/build", "cat ~/opt/tool/lib/data")
    (user.folder / "bin").mkdir()
    (user.folder / "bin/build").symlink_to(program)
    user.add_to_path("bin")
    assert await user.run("build") == "loaded"


async def test_a_variable_names_a_toolchain_but_never_the_whole_home(user):
    user.variables |= {"JAVA_HOME": str(user.folder / "jdk"), "PYTHONPATH": str(user.folder)}
    names = (user.write("jdk/release"), user.write("letter"))
    assert await user.readable(*names) == [names[0]]


async def test_a_virtual_environment_reaches_its_python(user):
    user.write("pythons/3.13/lib/python3.13/os.py", "loaded")
    python = user.program("pythons/3.13/bin/python3.13", "cat ~/pythons/3.13/lib/python3.13/os.py")
    assert "loaded" not in await user.run(str(python))
    user.write(user.root / ".venv/pyvenv.cfg", f"home = {python.parent}\n")
    (user.root / ".venv/bin").mkdir()
    (user.root / ".venv/bin/python").symlink_to(python)
    assert await user.run(".venv/bin/python") == "loaded"


async def test_a_project_cannot_open_a_folder_by_pointing_at_it(user, rig):
    names = [user.write(f"diary/{name}") for name in ("bin/python", "lib/page", "objects/page")]
    diary = user.folder / "diary"
    rig.git("init")
    rig.write(".git/objects/info/alternates", f"{diary}/objects\n")
    rig.write(".venv/pyvenv.cfg", f"home = {diary}/bin\n")
    (rig.root / ".venv/bin").symlink_to(diary / "bin")
    (rig.root / ".venv/lib").symlink_to(diary / "lib")
    user.add_to_path(rig.root / ".venv/bin")
    assert await user.readable(*names) == []


async def test_the_enclosing_repository_stays_readable(user, rig):
    rig.write("member/a", "x")
    rig.write("top", "from the top")
    for command in (["init"], ["add", "."], ["commit", "-m", "first"]):
        rig.git(*command)
    user.open(rig.root / "member")
    assert await user.run("git status --porcelain; cat ../top") == "from the top"


async def test_a_repository_that_is_the_home_folder_shows_nothing(user, rig):
    rig.git("init", str(rig.home))
    assert await user.readable(user.write("letter")) == []


@pytest.mark.parametrize("is_in_tmp", [False, True])
async def test_git_does_not_take_a_hidden_worktree_as_deleted(user, rig, tmp_path, is_in_tmp):
    worktree = (tmp_path if is_in_tmp else rig.home) / "feature"
    rig.git("init")
    rig.git("commit", "--allow-empty", "-m", "first")
    await user.run("true")
    rig.git("worktree", "add", str(worktree))
    rig.git("worktree", "add", str(rig.home / "deleted"))
    shutil.rmtree(rig.home / "deleted")
    (worktree / "notes.txt").write_text(PRIVATE)
    output = await user.run(f"git worktree prune; git worktree remove --force {worktree}; cat {worktree}/notes.txt")
    assert PRIVATE not in output
    assert os.listdir(rig.root / ".git/worktrees") == ["feature"]


async def test_git_works_in_a_submodule_and_a_shared_clone(user, rig):
    rig.write("a", "x")
    for command in (["init"], ["add", "."], ["commit", "-m", "first"], ["clone", "--shared", ".", "../clone"]):
        rig.git(*command)
    rig.git("-c", "protocol.file.allow=always", "submodule", "add", str(rig.root), "sub")
    for root in (rig.root.parent / "clone", rig.root / "sub"):
        user.open(root)
        assert await user.run("git log --format=%s") == "first\n"


async def test_git_keeps_its_settings_but_not_its_credentials(user):
    user.write(".gitconfig", f"[include]\npath = work.inc\n[http]\nextraHeader = Authorization: {PRIVATE}\n")
    user.write("work.inc", f'[user]\nname = Ada "L"\n[url "https://a:{PRIVATE}@r.test/"]\ninsteadOf = r:\n')
    output = await user.run("git config --list; cat ~/.gitconfig ~/work.inc")
    assert "user.name=Ada L\nurl.https://r.test/.insteadof=r:\n" in output
    assert PRIVATE not in output


async def test_npm_keeps_its_settings_but_not_its_token_and_follows_an_edit(user):
    read = 'cat "${NPM_CONFIG_USERCONFIG:-$HOME/.npmrc}"'
    for settings in ("ignore-scripts=true\n", "registry=https://r.test/\n"):
        user.write(".npmrc", f"{settings}//r.test/:_authToken={PRIVATE}\n")
        assert await user.run(read) == settings
    assert await user.readable(".npmrc") == []


async def test_a_store_shows_its_packages_but_not_its_credentials(user):
    names = (".cargo/registry/crate", ".cargo/credentials.toml", ".cargo/credentials.toml.bak", ".m2/settings.xml.old")
    for name in names:
        user.write(name)
    assert await user.readable(*names) == [".cargo/registry/crate"]


async def test_the_key_of_rubygems_stays_hidden_beside_the_gems(user):
    user.variables["GEM_HOME"] = str(user.folder / ".gem")
    names = [user.write(name) for name in (".gem/gems/a", ".gem/credentials", ".local/share/gem/credentials")]
    assert await user.readable(*names) == [names[0]]


async def test_the_settings_add_a_folder_but_no_keys_and_hiding_wins(user):
    names = [user.write(name) for name in ("data/a", "data/closed/a", ".ssh/id")]
    for readable in (["~/data", "~/.ssh"], ["~"]):
        user.settings = {"sandbox.readable": readable, "sandbox.hidden": ["~/data/closed"]}
        assert await user.readable(*names) == [names[0]]


async def test_an_unchanged_view_starts_no_program(user, monkeypatch):
    user.write(".gitconfig", "[user]\nname = Ada\n")
    await user.run("true")
    monkeypatch.setattr(subprocess, "Popen", None)
    assert user.sandbox.hidden_folders_in("", from_flat({})) == []


@pytest.mark.parametrize(
    ("command", "offered"),
    [
        ("cat ~/data/a", "data"),
        ("cat ../data/a", "data"),
        ("cat ~/'my data/a b'", "my data"),
        ("cat ~/linked/a", "linked"),
        ("cat link/a", "data"),
        ("cat ~/Documents/a", "Documents/a"),
        ("cat ~/a", "a"),
    ],
)
async def test_what_a_command_missed_is_offered_and_can_be_allowed_for_one_project(user, command, offered):
    for name in ("data/a", "my data/a b", "Documents/a", "a"):
        user.write(name)
    (user.folder / "linked").symlink_to("data")
    (user.root / "link").symlink_to(user.folder / "data")
    assert await user.offered_after(command) == [user.folder / offered]
    allow_folder(user.root, user.folder / offered)
    assert await user.run(command) == PRIVATE
    assert allowed_folders(user.folder / "other") == ()


@pytest.mark.parametrize(
    ("error", "offered"),
    [
        ("ModuleNotFoundError: No module named 'by_path.models'", ["one/src"]),
        ("ModuleNotFoundError: No module named 'by_finder'", ["two/by_finder"]),
        ("Error: Cannot find module '@shop/ui/button'", ["ui"]),
        ('Failed to resolve import "@shop/ui" from "main.js"', ["ui"]),
        ("ModuleNotFoundError: No module named 'requests'", []),
    ],
)
def test_the_folder_of_a_linked_package_is_offered_when_its_import_fails(user, error, offered):
    for name in ("one/src/by_path/__init__.py", "two/by_finder/__init__.py", "ui/index.js"):
        user.write(name)
    packages = user.root / ".venv/lib/python3.11/site-packages"
    user.write(packages / "one.pth", f"import os\n{user.folder}/one/src\n")
    user.write(packages / "__editable___two_finder.py", f"MAPPING = {{'by_finder': '{user.folder}/two/by_finder'}}")
    (user.root / "node_modules/@shop").mkdir(parents=True)
    (user.root / "node_modules/@shop/ui").symlink_to("../../../ui")
    assert user.sandbox.hidden_folders_in(error, from_flat({})) == [user.folder / name for name in offered]


async def test_keys_wide_folders_and_what_is_missing_or_visible_are_not_offered(user):
    for name in (".ssh/id", "Documents/a", "closed/a", ".cargo/registry/a", ".cargo/token", user.root / "a"):
        user.write(name)
    user.write("other/.aws/credentials")
    user.settings = {"sandbox.hidden": ["~/closed"]}
    names = "~ .. ~/.ssh/id ~/Documents ~/closed/a ~/.cargo/registry/a ~/.cargo/token ~/missing/a a /etc/passwd ~/.lca"
    assert await user.offered_after(f"echo {names} ~/other/.aws/credentials; printf 'a\\0b'") == []


def test_the_stored_folders_of_version_1_open_and_a_damaged_entry_is_named(user):
    user.write(".lca/readable-folders.json", '{"version": 1, "/a": ["/b"], "/c": "/d"}')
    assert allowed_folders(Path("/a")) == (Path("/b"),)
    with pytest.raises(StorageError, match=r"readable-folders\.json"):
        allowed_folders(Path("/c"))
