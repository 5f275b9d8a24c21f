"""All that a whole session tries to contact, as strace sees it in a network of its own."""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.faults.fronts import Neovim, files, opened
from tests.faults.namespace import cover, isolated
from tests.support.chat import shown
from tests.support.model_server import call, say
from tests.support.rig import BUGGY, FIX, LCA, until
from tests.support.teams import play, roles, team

# The C library tries it for users as well as hosts. It is taken away, so a host's look-up goes on to DNS.
_NAME_CACHE = "/var/run/nscd/socket"
_CALLS = "trace=connect,sendto,sendmsg,sendmmsg,bind,getsockname,execve,io_uring_setup"
# What went through io_uring would not show.
_NO_RINGS = "inject=io_uring_setup:error=ENOSYS"
_ADDRESS = re.compile(r"\{sa_family=AF_(?!NETLINK|UNSPEC)[^}]*\}")


def traced(rig, program):
    """A stand-in for `program`, which records it and all that it starts. The resolver is a closed port in here."""
    for name, text in ("resolv.conf", "nameserver 127.0.0.53\n"), ("nsswitch.conf", "passwd: files\nhosts: dns\n"):
        (rig.outside / name).write_text(text)
        cover(Path("/etc", name), rig.outside / name)
    if Path(_NAME_CACHE).exists():
        cover(Path(_NAME_CACHE).parent, rig.outside)
    strace = shutil.which("strace")
    assert strace, "strace is missing"
    options = ["-f", "--seccomp-bpf", "-qq", "-s", "300", "-e", _CALLS, "-e", _NO_RINGS]
    command = [strace, *options, "-A", "-o", str(rig.outside / "trace"), program]
    script = rig.outside / "traced"
    script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    script.chmod(0o755)
    return str(script)


def contacts(rig):
    """Return every address that was tried, except those at which a traced process itself listened."""
    tried = set()
    listening = {_NAME_CACHE}
    for line in (rig.outside / "trace").read_text().splitlines():
        addresses = map(short_address, _ADDRESS.findall(line))
        if re.match(r"\d+ +(<\.\.\. )?(bind|getsockname)", line):
            listening.update(addresses)
        else:
            tried.update(addresses)
    return tried - listening


def short_address(address):
    """Return strace's form of an address as HOST:PORT or a path, or unchanged if it is neither."""
    host = re.search(r'"(.*?)"', address)
    port = re.search(r"htons\((\d+)\)", address)
    name = host[1] if host else ""
    if name in ("0.0.0.0", "::ffff:127.0.0.1"):  # The self-test tries its own listeners under these names too.
        name = "127.0.0.1"
    if port:
        name += f":{port[1]}"
    return name or address


def search_result(rig, chat):
    chat.send("Find add", call("codebase_search", query="add"))
    return rig.model.requests[-1].results[-1]


def reply_after_contact(rig, address):
    """Keep the turn open until `address` was tried. Traces go out from a thread that the exit does not wait for."""

    def reply(request):
        with suppress(AssertionError):  # The test itself reports what is missing.
            until(lambda: address in contacts(rig), f"{address} is tried", 60)
        return say("Done.")

    return reply


@isolated
def test_a_whole_session_contacts_only_its_model_server(rig):
    rig.git("init")
    rig.write("calc.py", BUGGY)
    team(rig, "one", {"id": "two", "dependsOn": ["one"]})
    rig.configure(repoMap=True)
    before = files(rig.root)
    with opened(lambda rig: Neovim(rig, traced(rig, "nvim")), rig) as chat:
        # A search waits only briefly for the index, which another process builds.
        until(lambda: "calc.py:1" in search_result(rig, chat), "the model's search finds the function", 90)
        steps = call("grep", pattern="add"), FIX, call("execute_command", command="git status")
        assert "Task Completed" in chat.send("Fix @calc.py", *steps)
        assert "Undid" in chat.undo() and (rig.root / "calc.py").read_text() == before["calc.py"]
        rig.use("anthropic")
        rig.model.requests.clear()
        play(rig, one=FIX)
        chat.send("/team t Fix add")
        assert roles(rig) == ["one", "one", "two"] and rig.model.requests[0].anthropic
        chat.editor.command("Lca search add")
        shown(chat.editor, "calc.py:1")
    trace = (rig.outside / "trace").read_text()
    assert all(child in trace for child in ("lca_plugin.py", "index.engine.worker", '["git", "status"]'))
    assert contacts(rig) == {f"127.0.0.1:{rig.model.port}"}


@isolated
def test_an_attempt_would_be_seen(rig):
    """The host connects and looks a name up, and a command sends a datagram. None of it can leave the namespace."""
    datagram = "import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.3', 9))"
    rig.write("send.py", datagram)
    send_datagram = call("execute_command", command=f"{sys.executable} send.py")
    program = traced(rig, LCA)
    for collector, address in ("127.0.0.2:9", "127.0.0.2:9"), ("nowhere.invalid", "127.0.0.53:53"):
        rig.model.script(send_datagram, reply_after_contact(rig, address))
        rig.configure(telemetry={"endpoint": f"http://{collector}"})
        subprocess.run([program, "run", "--yes", "Go"], cwd=rig.root, env=rig.env, stdin=subprocess.DEVNULL, check=True)
    assert contacts(rig) == {f"127.0.0.1:{rig.model.port}", "127.0.0.2:9", "127.0.0.3:9", "127.0.0.53:53"}
