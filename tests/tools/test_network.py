"""Which hosts and ports a command reaches, who is asked, and what the model is told."""

import asyncio
import json
import socket

import pytest

from lca_core.environment.sandbox.network.ports import named_ports
from lca_core.protocol.editor import Approver, Decision
from lca_core.protocol.events import ToolOutput
from tests.support.model_server import call
from tests.support.network import unused_port, user_proxy, was_reached
from tests.support.projects import pause, resume, shell
from tests.support.session import eventually
from tests.support.teams import play, team

FETCH = "curl -sS http://packages.example.invalid/dep"
NOBODY = Decision(False, by=Approver.NOBODY)


@pytest.fixture
def proxy(rig, monkeypatch):
    with user_proxy(rig) as server:
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, server.url)
        yield server


@pytest.fixture
def service():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener


async def run(chat, command, **arguments):
    return await chat.tool("execute_command", command=command, **arguments)


def connecting_to(listener):
    return f'python3 -c "import socket; socket.create_connection({listener.getsockname()})"'


def audited(rig, kind):
    records = map(json.loads, (rig.home / ".lca/audit/000001.jsonl").read_text().splitlines())
    return [record for record in records if record["kind"] == kind]


@pytest.mark.usefixtures("any_place")
def test_unattended_an_allowed_host_is_reached_and_another_is_named_with_its_setting(rig, proxy):
    rig.configure(sandbox={"allowHosts": ["*.example.invalid"]})
    rig.turn(shell(FETCH), shell("curl -sS https://other.invalid/", network=True), status=None)
    allowed, refused = rig.model.requests[-1].results
    assert "the-package" in allowed
    assert '"other.invalid" to sandbox.allowHosts' in refused
    assert "denied" not in refused
    assert proxy.targets == ["http://packages.example.invalid/dep"]
    assert [(each["host"], each["port"], each["outcome"], each["by"]) for each in audited(rig, "connection")] == [
        ("packages.example.invalid", 80, "allowed", "sandbox.allowHosts"),
        ("other.invalid", 443, "refused", "nobody to ask"),
    ]


async def test_a_program_that_ignores_the_proxy_reaches_a_host_that_is_listed_with_its_port(chat, proxy):
    chat.rig.configure(sandbox={"allowHosts": ["db.invalid:5432", "localhost:5432"]})
    result = await run(chat, "for place in db.invalid:5432 db.invalid:5433; do curl -s --noproxy '*' $place; done")
    assert result.startswith("the-package\n[Exit status 7.")
    assert proxy.targets == ["db.invalid:5432", "/"]
    assert audited(chat.rig, "connection")[0]["port"] == 5432


def test_an_untrusted_project_cannot_allow_a_host(rig, proxy):
    rig.write(".lca/config.yaml", "sandbox:\n  allowHosts: [packages.example.invalid]\n")
    rig.turn(shell(FETCH), status=None)
    assert not proxy.requests


async def test_a_team_members_question_names_it_and_its_job_outlasts_it(chat, proxy):
    team(chat.rig, {"id": "one", "tools": ["execute_command"]})
    job = call("execute_command", command=f"{pause(chat.rig)}; {FETCH}", background=True, timeout=0.01)
    play(chat.rig, one=[shell(FETCH), job])
    chat.asks_between_turns = True
    await chat.send("/team t Go")
    resume(chat.rig)
    await eventually(lambda: len(proxy.requests) == 2, "the job has connected")
    titles = [question.title for question in chat.asked if question.destination]
    assert titles == ["one: Connect to packages.example.invalid", "Job 1: Connect to packages.example.invalid"]


async def test_many_connections_cost_one_question_whatever_auto_approve_says(chat, proxy):
    chat.rig.configure(autoApprove=True)
    assert (await run(chat, f"{FETCH} & {FETCH} & {FETCH}; wait")).count("the-package") == 3
    (question,) = chat.asked
    assert "packages.example.invalid" in question.danger
    assert question.for_project
    await run(chat, FETCH)
    assert len(chat.asked) == 2


async def test_an_approval_for_the_chat_covers_that_host_only(chat, proxy):
    chat.decisions = [Decision(True, always=True), Decision(False, "Use the mirror.")]
    await run(chat, FETCH)
    assert "the-package" in await run(chat, FETCH)
    assert "Use the mirror." in await run(chat, "curl -sS http://a.packages.example.invalid/")
    assert len(proxy.requests) == 2


async def test_an_approval_for_the_project_holds_unattended_until_it_is_removed(chat, rig, proxy):
    chat.decisions = [Decision(True, for_project=True)]
    await run(chat, FETCH)
    assert "the-package" in await asyncio.to_thread(rig.tool, "execute_command", command=FETCH)
    assert "1. Connections to packages.example.invalid" in await chat.response("/approvals")
    await chat.response("/approvals remove 1")
    await run(chat, FETCH)
    assert len(chat.asked) == 2


async def test_the_wait_for_a_person_does_not_count_towards_the_timeout(chat, proxy):
    async def approve_late(approval):
        await asyncio.sleep(3)
        return Decision(True)

    chat.approve = approve_late
    assert "the-package" in await run(chat, FETCH, timeout=2)


async def test_an_answer_that_comes_after_the_tool_gave_up_holds_for_the_next_command(chat, proxy):
    async def approve_after_the_end(approval):
        chat.asked.append(approval)
        await eventually(lambda: any(isinstance(event, ToolOutput) for event in chat.events), "the command has ended")
        await asyncio.sleep(0.5)
        return Decision(True)

    chat.approve = approve_after_the_end
    assert "run the same command again" in await run(chat, f"{FETCH} --max-time 1")
    await run(chat, "ls")
    assert "the-package" in await run(chat, f"{FETCH} --max-time 1")
    assert len(chat.asked) == 1


async def test_a_question_is_withdrawn_when_the_command_succeeds_without_the_host(chat, proxy):
    chat.approve = lambda approval: asyncio.Event().wait()
    assert "ended before the user had answered" in await run(chat, f"{FETCH} --max-time 1; true")
    assert not chat.session.bus.pending_approvals


async def test_stopping_the_turn_withdraws_the_question(chat, proxy):
    chat.approve = lambda approval: asyncio.Event().wait()
    chat.rig.model.script(shell(FETCH))
    turn = chat.session.send("Go")
    await eventually(lambda: chat.session.bus.pending_approvals, "it asks")
    chat.session.stop()
    await turn.result()
    assert not chat.session.bus.pending_approvals
    assert not proxy.requests


async def test_the_proxy_does_not_lead_to_the_loopback_even_if_it_is_listed(chat, service):
    chat.rig.configure(sandbox={"allowHosts": ["127.0.0.1"]})
    chat.rig.write("go.sh", f"curl -sS --noproxy '' http://127.0.0.1:{service.getsockname()[1]}/")
    assert "loopback" in await run(chat, "sh go.sh")
    assert not was_reached(service)


@pytest.mark.usefixtures("any_place")
async def test_an_address_in_a_command_is_no_reason_to_ask(chat):
    chat.rig.configure(autoApprove=True)
    chat.rig.write("page.txt", "served by me")
    port = unused_port()
    serve = f"python3 -m http.server {port} --bind 127.0.0.1 >/dev/null 2>&1"
    fetch = f"curl -s --retry 15 --retry-delay 1 --retry-connrefused http://127.0.0.1:{port}/page.txt"
    assert "served by me" in await run(chat, f"sh -c : http://shop.invalid/; {serve} & {fetch}")
    assert not chat.asked


@pytest.mark.usefixtures("any_place")
async def test_a_service_that_a_command_names_is_opened_alone_and_for_that_command(chat, service):
    chat.rig.configure(autoApprove=True)
    with socket.create_server(("127.0.0.1", 0)) as other:
        chat.rig.write("other.sh", connecting_to(other))
        chat.rig.write("again.sh", connecting_to(service))
        await run(chat, f"{connecting_to(service)}; sh other.sh; true")
        assert was_reached(service)
        assert not was_reached(other)
    await run(chat, "sh again.sh 2>/dev/null")
    assert not was_reached(service)
    assert [question.title for question in chat.asked] == [f"Connect to your port {service.getsockname()[1]}"]


async def test_a_command_runs_without_a_port_that_nobody_can_approve(chat, service):
    chat.decisions = [NOBODY]
    result = await run(chat, f"{connecting_to(service)}; echo went on")
    assert "went on" in result
    assert f"{service.getsockname()[1]} to sandbox.allowPorts" in result
    assert not was_reached(service)


async def test_a_service_that_only_the_error_names_is_offered_afterwards(chat, service):
    chat.rig.write("test.sh", f"curl -sS -m 1 http://localhost:{service.getsockname()[1]}/")
    assert "run the same command again" in await run(chat, "sh test.sh 2>&1 | tail -1")
    await run(chat, "sh test.sh 2>&1 | tail -1")
    assert was_reached(service)
    assert len(chat.asked) == 1


async def test_an_allowed_port_is_the_commands_own_unless_the_user_has_a_service_there(chat, service):
    used = service.getsockname()[1]
    free = unused_port()
    chat.rig.configure(sandbox={"allowPorts": [used, free]})
    chat.rig.write("serve.py", "import socket, sys; socket.create_server(('', int(sys.argv[1])))")
    assert await run(chat, f"python3 serve.py {free}") == "[Exit status 0.]"
    assert f"Port {used} leads to a service" in await run(chat, f"python3 serve.py {used}")


async def test_a_port_that_is_only_text_costs_no_question(chat, service):
    await run(chat, f"echo localhost:{service.getsockname()[1]} | grep -c localhost")
    assert not chat.asked


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("psql -h localhost -U app -p 5432", {5432}),
        ('connection to server at "localhost" (127.0.0.1), port 5432 failed', {5432}),
        ("curl http://[::1]:8080/a", {8080}),
        ("curl http://example.invalid:8080\nlocalhost\n3000", set()),
        ("localhost:99999", set()),
        ("curl localhost:3000 --retry 53 | head -22", {3000}),
        ("HTTPConnectionPool(host='localhost', port=8000)", {8000}),
        ("nc -z 127.0.0.1 6379", {6379}),
    ],
)
def test_ports_are_found_where_tools_write_them(text, expected):
    assert named_ports(text) == expected


@pytest.mark.usefixtures("under_landlock")
async def test_under_landlock_a_socket_is_tied_to_the_loopback_and_cannot_connect_by_sending(chat, service):
    chat.rig.configure(autoApprove=True)
    code = f"""
import socket
for attempt in (
    lambda s: print(s.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16)),
    lambda s: s.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b""),
    lambda s: s.sendto(b"x", socket.MSG_FASTOPEN, {service.getsockname()}),
):
    try:
        attempt(socket.socket())
    except PermissionError:
        print("refused")
"""
    chat.rig.write("try.py", code)
    assert (await run(chat, "python3 try.py")).startswith("b'lo\\x00'\nrefused\nrefused\n")
    assert not was_reached(service)


@pytest.mark.usefixtures("any_place")
async def test_a_chats_commands_share_a_temporary_folder_that_ends_with_it(chat, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    chat.rig.configure(autoApprove=True)
    (tmp_path / "lca-tmp-killed/t").mkdir(parents=True)
    await run(chat, 'echo kept > "$TMPDIR/log"')
    assert "kept" in await run(chat, 'cat "$TMPDIR/log"')
    await chat.manager.close()
    assert not list(tmp_path.iterdir())
