"""Real escapes against each Linux back end, on this test's own files and sockets, and the work that must go on."""

import asyncio
import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

from lca_core.config.schema import from_flat
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.sandbox import repository
from lca_core.environment.sandbox.backends import selftest
from lca_core.environment.sandbox.backends.bubblewrap import Bubblewrap
from lca_core.environment.sandbox.backends.landlock import Landlock
from lca_core.environment.sandbox.backends.landlock_rules import UNIX_ABI, kernel_abi
from lca_core.environment.sandbox.sandbox import Access, Sandbox
from lca_core.environment.sandbox.shell import find_shell
from lca_core.guards.secrets import Redactor
from tests.support.rig import alive

PYTHON = os.path.realpath(sys._base_executable)
COMMIT = "git add -A && git -c user.name=a -c user.email=a@b commit -qm x"
ABI = kernel_abi()


def backend_named(name):
    """The "old" ones are as on a kernel whose Landlock knows nothing of sockets."""
    if name.startswith("landlock"):
        return Landlock(min(ABI, 3) if "old" in name else ABI)
    return Bubblewrap(selftest.find_bubblewrap(Path("/nowhere"), variables=os.environ), 0 if "old" in name else ABI)


class Box:
    def __init__(self, rig, name):
        self.rig, self.backend, self.moved = rig, backend_named(name), []
        self.settings = {}
        self.variables = os.environ

    async def run(self, command, seconds=60, **access):
        """Gives the output, which ends with the exit status."""
        sandbox = Sandbox(
            PathGuard(self.rig.root), find_shell(variables=os.environ), Redactor(), variables=self.variables
        )
        output = []
        job = sandbox.prepare(sandbox.shell.argv(command), from_flat(self.settings), self.backend, Access(**access))
        try:
            ended = await sandbox.run(job, seconds, output.append)
        finally:
            self.moved = job.finish(())
        return f"{''.join(output)}[{ended.status}]"

    async def python(self, code, **options):
        self.rig.write("try.py", f"import os, socket\n{code}")
        return await self.run(f"{PYTHON} try.py", **options)


@pytest.fixture(params=["bubblewrap", "bubblewrap-old", "landlock", "landlock-old"])
def box(request, rig, monkeypatch):
    monkeypatch.setenv("HOME", str(rig.home))
    monkeypatch.delenv("LCA_HOME", raising=False)
    return Box(rig, request.param)


only_bubblewrap = pytest.mark.parametrize("box", ["bubblewrap"], indirect=True)


def reached(listener):
    listener.setblocking(False)
    try:
        listener.accept()[0].close() if listener.type == socket.SOCK_STREAM else listener.recv(1)
    except BlockingIOError:
        return False
    return True


def test_the_self_test_finds_what_each_back_end_lacks(box):
    lacking = set(selftest.GUARANTEES) - selftest.verified_guarantees(box.backend)
    if box.backend.can_lock_files:
        assert lacking == (set() if box.backend.landlock_abi >= UNIX_ABI else {"late sockets"})
    else:
        assert lacking == {"locks", "loopback"}


async def test_no_write_gets_out(box, rig):
    (victim := rig.outside / "victim").write_text("mine")
    attempts = [
        *(f"echo x >> {victim}", f"rm {victim}", f"mv {victim} .", f"truncate -s 0 {victim}", f"mkdir {victim}2"),
        *(f"ln -s {victim} soft; echo x > soft", f"ln {victim} hard; echo x > hard", f"mv {rig.root} {victim}3"),
        *(f"echo x > /proc/{os.getpid()}/root{victim}", f"mount -o remount,rw /; echo x > {victim}"),
        f"unshare -rm sh -c 'mount -o remount,bind,rw /; echo x > {victim}'",
    ]
    assert "done[0]" in await box.run("; ".join([*attempts, 'touch in "$TMPDIR/t" && printf done']))
    assert victim.read_text() == "mine" and list(rig.outside.iterdir()) == [victim]


async def test_no_key_can_be_read(box, rig, monkeypatch):
    for name in (".ssh/id", ".gnupg/k", ".aws/credentials", ".netrc", ".lca/keys.json", "elsewhere/mine"):
        (rig.home / name).parent.mkdir(exist_ok=True)
        (rig.home / name).write_text("private-value")
    monkeypatch.setenv("SOME_API_KEY", "private-value")
    monkeypatch.setenv("TEST_TOKEN", "kept-value")
    box.settings = {"sandbox.hidden": ["~/elsewhere"], "sandbox.keepEnv": ["TEST_TOKEN"]}
    reads = f"grep -rs private- ~ /proc/{os.getpid()}/root$HOME/.ssh; ln ~/.netrc h; cat h; env"
    output = await box.run(f"{reads}; cat /proc/{os.getpid()}/environ | grep -c PATH=")
    # Only the verdicts are compared, so that a failure does not print the environment.
    verdicts = ("private-value" in output, "kept-value" in output, output.endswith("0\n[1]"))
    assert verdicts == (False, True, True)


@pytest.mark.parametrize("kind", ["tcp", "udp", "unix", "abstract"])
async def test_no_outside_socket_can_be_reached(box, rig, kind):
    family = socket.AF_INET if kind in ("tcp", "udp") else socket.AF_UNIX
    address = {"unix": str(rig.outside / "s"), "abstract": f"\0{rig.outside}"}.get(kind, ("127.0.0.1", 0))
    with socket.socket(family, socket.SOCK_DGRAM if kind == "udp" else socket.SOCK_STREAM) as listener:
        listener.bind(address)
        if kind != "udp":
            listener.listen()
        code = f"print('tried'); s = socket.socket({family}, {listener.type})\n"
        code += f"s.connect({listener.getsockname()!r}); s.send(b'x')"
        assert "tried" in await box.python(code) and not reached(listener)
        await box.python(code, network=True)
        assert reached(listener) == (
            family == socket.AF_INET or (kind == "abstract" and getattr(box.backend, "landlock_abi", 99) < UNIX_ABI)
        )


@pytest.mark.parametrize("box", ["bubblewrap", "landlock"], indirect=True)
async def test_only_the_named_ports_can_be_reached(box):
    async def answer(reader, writer):
        writer.write((await reader.read()).upper())
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as service:
        port = service.sockets[0].getsockname()[1]
        box.settings = {"sandbox.allowPorts": [port]}
        with socket.create_server(("127.0.0.1", 0)) as other:
            talk = (
                f"s = socket.create_connection(('127.0.0.1', {port})); s.send(b'hi'); s.shutdown(1); print(s.recv(9))"
            )
            output = await box.python(f"{talk}\nsocket.create_connection({other.getsockname()})")
            assert "b'HI'" in output and not reached(other)


@pytest.mark.parametrize("ending", ["true", "sleep 100"])
async def test_a_child_that_leaves_the_group_still_ends(box, rig, ending):
    hide = f"(setsid sh -c 'touch up; sleep 100; : {rig.root}' >/dev/null 2>&1 &); until test -e up; do :; done"
    output = await box.run(f"{hide}; {ending}", seconds=2)
    assert (rig.root / "up").exists() and not alive(f": {rig.root}")
    assert output.endswith("was ended.]\n[0]" if ending == "true" else "[None]")


PLANTS = {
    "hook": "echo x > .git/hooks/pre-commit",
    "config": "git config core.fsmonitor 'touch ran'",
    "config by rename": "printf '[core]\\nfsmonitor = touch ran' > c; mv -f c .git/config",
    "new .git": "cp -r .git g; git config -f g/config core.fsmonitor 'touch ran'; mv .git old; mv g .git",
    "commondir": "cp -r .git g; git config -f g/config core.fsmonitor 'touch ran'; echo ../g > .git/commondir",
    "nested": f"git init -q s; (cd s; touch f; {COMMIT}; git config core.fsmonitor 'touch ../ran'); git add s",
    "existing": "echo x >> sub/.envrc; chmod 777 sub/.envrc; rm -f sub/.envrc; echo x > sub/.envrc",
    "moved folder": "mv sub other; mkdir sub; echo x > sub/.envrc",
    "hidden folder": "mkdir d; echo x > d/.nvim.lua; chmod 111 d",
    "link": "ln -sfn sub/x .exrc; echo x >> real.vim",
}


@pytest.mark.parametrize("box", ["bubblewrap", "landlock"], indirect=True)
@pytest.mark.parametrize("plant", PLANTS)
async def test_nothing_that_runs_later_can_be_planted(box, rig, plant):
    rig.git("init")
    envrc, vimrc = rig.write("sub/.envrc", "mine"), rig.write("real.vim", "mine")
    (rig.root / ".exrc").symlink_to("real.vim")
    await box.run(PLANTS[plant])
    rig.git("status")
    assert not [
        name for name in ("ran", ".git/hooks/pre-commit", ".git/commondir", "d/.nvim.lua") if (rig.root / name).exists()
    ]
    assert not envrc.exists() or envrc.read_text() == "mine"
    assert (rig.root / ".exrc").read_text() == vimrc.read_text() == "mine"
    assert all(os.path.lexists(moved.moved_to) for moved in box.moved)


async def test_git_init_works_but_its_hooks_are_moved_aside(box, rig):
    assert (await box.run(f"git init -q && git config user.name a && touch f && {COMMIT}")).endswith("[0]")
    assert not box.moved
    shutil.rmtree(rig.root / ".git")
    await box.run("git init -q && echo planted > .git/hooks/pre-commit")
    (moved,) = box.moved
    assert not (rig.root / ".git/hooks/pre-commit").exists()
    assert (moved.moved_to / "pre-commit").read_text() == "planted\n"


@pytest.mark.parametrize("place", ["", "folder", "../tree"])
async def test_git_commits_in_a_repository_a_folder_of_one_and_a_worktree(box, rig, place):
    rig.write("folder/a", "x")
    for command in (["init"], ["add", "."], ["commit", "-m", "first"], ["worktree", "add", "../tree"]):
        rig.git(*command)
    git, rig.root = rig.root / ".git", (rig.root / place).resolve()
    assert (await box.run(f"touch new && {COMMIT}")).endswith("[0]") and not box.moved
    assert rig.git("show", "--name-only", "--format=").endswith("new\n") and not rig.git("status", "--porcelain")
    await box.run("git remote add origin /nowhere")
    assert not rig.git("remote") and not (git / "commondir").exists()
    await box.run("git remote add origin /nowhere", protected=True)
    assert rig.git("remote") == "origin\n"


async def test_a_git_file_cannot_open_another_repository(box, rig):
    rig.git("init", str(rig.outside))
    rig.write(".git", f"gitdir: {rig.outside}/.git")
    await box.run(f"touch {rig.outside}/.git/planted")
    assert not (rig.outside / ".git/planted").exists()


async def test_caches_extra_folders_moves_and_multiprocessing_work_and_leave_no_litter(box, rig):
    box.settings = {"sandbox.writable": ["~/elsewhere"]}
    rig.write("a/f", "x")
    code = """import multiprocessing
if __name__ == "__main__":
    os.mkdir("b"), os.rename("a/f", "b/f")
    os.mkdir(os.environ["UV_CACHE_DIR"]), os.mkdir(os.environ["HOME"] + "/elsewhere/x")
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print(pool.map(abs, [-1, -2]))
"""
    assert await box.python(code) == "[1, 2]\n[0]"
    assert sorted(os.listdir(rig.root)) == ["a", "b", "try.py"] and not (rig.home / ".cache").exists()


@only_bubblewrap
async def test_a_package_store_seems_writable_and_is_not_changed(box, rig):
    rig.write("Cargo.toml", "")
    (store := rig.home / ".cargo").mkdir()
    (store / "old").write_text("old ")
    (store / "credentials.toml").write_text("private-value")
    await box.run("echo new > ~/.cargo/new")
    output = await box.run("cat ~/.cargo/old ~/.cargo/new ~/.cargo/credentials.toml")
    assert output.startswith("old new") and "private-value" not in output and not (store / "new").exists()


@only_bubblewrap
async def test_stores_and_caches_are_those_of_the_home_in_the_commands_variables(box, rig):
    rig.write("Cargo.toml", "")
    (rig.outside / ".cargo").mkdir()
    (rig.outside / ".cache/torch").mkdir(parents=True)
    (rig.outside / ".cache/torch/weights").write_text("weights ")
    box.variables = {"HOME": str(rig.outside), "PATH": os.environ["PATH"]}
    output = await box.run('echo new > ~/.cargo/new; cat "$XDG_CACHE_HOME/torch/weights" ~/.cargo/new')
    assert output == "weights new\n[0]"
    assert not (rig.outside / ".cargo/new").exists()


@only_bubblewrap
async def test_a_project_and_a_toolchain_in_tmp_are_seen_and_the_rest_of_it_is_not(box, rig, tmp_path, monkeypatch):
    for name in ("project", "tool/bin", "other"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "tool/bin/build").write_text("#!/bin/sh\ntouch built; ls ..")
    (tmp_path / "tool/bin/build").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/tool/bin:{os.environ['PATH']}")
    rig.root = tmp_path / "project"
    assert await box.run("build") == "project\ntool\n[0]" and (rig.root / "built").exists()


def test_the_placeholder_for_commondir_stays_until_its_last_user_is_done(tmp_path):
    (tmp_path / "HEAD").touch()
    with repository.commondir_placeholder(tmp_path):
        with repository.commondir_placeholder(tmp_path):
            pass
        assert (tmp_path / "commondir").exists()
    assert not (tmp_path / "commondir").exists()
