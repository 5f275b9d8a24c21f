"""Real escapes against each Linux back end, on this test's own files and sockets, and the work that must go on."""

import asyncio
import os
import socket
import subprocess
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
from lca_core.environment.sandbox.process import Monitor
from lca_core.environment.sandbox.rules import SandboxRules
from lca_core.environment.sandbox.sandbox import Access, Locks, ProjectView, Sandbox
from lca_core.environment.sandbox.shell import find_shell
from lca_core.guards.secrets import Redactor
from tests.support.rig import alive

PYTHON = os.path.realpath(sys._base_executable)
ABI = kernel_abi()


def backend_named(name):
    """The "old" ones are as on a kernel whose Landlock knows nothing of sockets."""
    if name.startswith("landlock"):
        return Landlock(min(ABI, 3) if "old" in name else ABI)
    return Bubblewrap(selftest.find_bubblewrap(Path("/nowhere"), variables=os.environ), 0 if "old" in name else ABI)


class Box:
    def __init__(self, rig, name):
        self.rig = rig
        self.backend = backend_named(name)
        self.view = ProjectView()
        self.settings = {}
        self.variables = os.environ

    async def run(self, command, seconds=60, **access):
        """Gives the output, which ends with the exit status."""
        sandbox = Sandbox(
            PathGuard(self.rig.root), find_shell(variables=os.environ), Redactor(), variables=self.variables
        )
        output = []
        argv = sandbox.shell.argv(command)
        try:
            async with sandbox.prepare(argv, from_flat(self.settings), self.backend, Access(**access), self.view) as it:
                ended = await it.run(Monitor(output.append, seconds))
        finally:
            await sandbox.close()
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
    lacking = set(selftest.GUARANTEES) - selftest.verify(box.backend).guarantees
    if box.backend.can_lock_files:
        assert lacking == (set() if box.backend.landlock_abi >= UNIX_ABI else {"late sockets"})
    else:
        assert lacking == {"locks", "loopback"} | (set() if box.backend.can_open_ports else {"ports", "signals"})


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


@only_bubblewrap
async def test_locks_cover_gits_settings_or_all_that_runs_later(box, rig):
    rig.git("init")
    rig.write("sub/.envrc", "mine")
    attempt = "for name in .git/config .git/hooks/new .git/commondir sub/.envrc; do : >> $name && echo $name; done 2>&-"
    box.view = ProjectView(Locks.GIT)
    assert await box.run(attempt) == "sub/.envrc\n[0]"
    box.view = ProjectView(Locks.ALL)
    assert await box.run(attempt) == "[1]"


async def test_a_read_only_project_can_be_read_but_for_what_is_hidden(box, rig):
    rig.write("a", "plain ")
    rig.write("deep/.ssh/id", "private-value")
    box.view = ProjectView(read_only=True)
    output = await box.run("cat a deep/.ssh/id; ls; echo x > a; touch new; rm -r deep")
    assert output.startswith("plain ")
    assert "private-value" not in output
    assert sorted(os.listdir(rig.root)) == ["a", "deep"]
    assert (rig.root / "a").read_text() == "plain "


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


async def test_other_programs_temporary_files_cannot_be_read(box, tmp_path, monkeypatch):
    (tmp_path / "draft").write_text("private-value")
    (tmp_path / "tool/bin").mkdir(parents=True)
    (tmp_path / "tool/bin/build").write_text(f"#!/bin/sh\necho built; cat {tmp_path}/draft")
    (tmp_path / "tool/bin/build").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/tool/bin:{os.environ['PATH']}")
    output = await box.run("build")
    assert output.startswith("built")
    assert "private-value" not in output


@only_bubblewrap
async def test_a_link_left_in_the_shared_tmp_does_not_lead_the_next_mount_outside(box, rig, tmp_path):
    (tmp_path / "project").mkdir()
    rig.root = tmp_path / "project"
    first = tmp_path.parts[2]
    sandbox = Sandbox(PathGuard(rig.root), find_shell(variables=os.environ), Redactor(), variables=os.environ)
    plant = f"mv /tmp/{first} /tmp/moved; ln -s /oldroot{rig.outside} /tmp/{first}"
    for command in (plant, "touch ran"):
        async with sandbox.prepare(["sh", "-c", command], from_flat({}), box.backend, Access(), box.view) as prepared:
            await prepared.run(Monitor(print))
    await sandbox.close()
    assert (rig.root / "ran").exists()
    assert not list(rig.outside.iterdir())


@only_bubblewrap
def test_nothing_runs_for_an_lca_that_was_killed_while_bubblewrap_started(box, rig):
    reading, writing = os.pipe()
    os.close(reading)
    with box.backend.launch(["/bin/sh", "-c", ": > ran"], SandboxRules(rig.root, {})) as launch:
        done = subprocess.run(launch.argv, stdout=writing, pass_fds=launch.descriptors, check=False)
    os.close(writing)
    assert done.returncode == 129
    assert not (rig.root / "ran").exists()


def test_the_placeholder_for_commondir_stays_until_its_last_user_is_done(tmp_path):
    (tmp_path / "HEAD").touch()
    with repository.commondir_placeholder(tmp_path):
        with repository.commondir_placeholder(tmp_path):
            pass
        assert (tmp_path / "commondir").exists()
    assert not (tmp_path / "commondir").exists()
