"""The proxy by itself. Names are never looked up, and every server is the test's own."""

import asyncio
import socket

import pytest

from lca_core.config.hosts import Destination
from lca_core.environment.sandbox.network import upstream
from lca_core.environment.sandbox.network.loopback import MACHINE_LOOPBACK
from lca_core.environment.sandbox.network.proxy import Proxy
from lca_core.environment.sandbox.network.proxy_variables import with_proxy
from lca_core.environment.sandbox.network.relay import Server
from tests.support.network import unused_port, user_proxy, was_reached


class Gate:
    def __init__(self):
        self.asked = []
        self.failures = []

    async def refusal(self, destination):
        self.asked.append(destination.authority)
        return "" if destination.host.startswith("good.") else "Not that one."

    def note_failure(self, destination, reason):
        self.failures.append(reason)


@pytest.fixture
def gate():
    return Gate()


@pytest.fixture
def upstream_proxy(rig):
    with user_proxy(rig) as server:
        yield server


async def talk(gate, variables, request):
    """Send bytes to a new proxy, and give all that it answers."""
    server = Server(MACHINE_LOOPBACK.bind(0), Proxy(gate, variables).serve)
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(request.encode())
        answer = await asyncio.wait_for(reader.read(), 20)
        writer.close()
        return answer.decode()
    finally:
        await server.close()


def get(url, headers=""):
    return f"GET {url} HTTP/1.1\r\nHost: other.invalid\r\n{headers}\r\n"


def connect(authority):
    return f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\n"


def resolve_all_names_to(monkeypatch, address):
    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest: real(address, *rest))


async def test_a_request_goes_to_the_host_that_was_allowed_whatever_its_headers_say(rig, gate, upstream_proxy):
    answer = await talk(gate, rig.env, get("http://user@Good.invalid:81/a?b=1", "Proxy-Authorization: mine\r\n"))
    (request,) = upstream_proxy.requests
    assert answer.endswith("the-package")
    assert request.path == "http://good.invalid:81/a?b=1"
    assert request.headers["Host"] == "good.invalid:81"
    assert "Proxy-Authorization" not in request.headers


async def test_a_second_request_on_a_connection_is_not_passed_on(rig, gate, upstream_proxy):
    await talk(gate, rig.env, get("http://good.invalid/") + get("http://bad.invalid/"))
    assert upstream_proxy.targets == ["http://good.invalid/"]


async def test_a_client_that_gives_up_frees_the_connection_to_a_silent_server(gate):
    closed = asyncio.Event()

    async def stay_silent(reader, writer):
        await reader.read()
        writer.close()
        closed.set()

    async with await asyncio.start_server(stay_silent, "127.0.0.1", 0) as silent:
        variables = {"http_proxy": f"127.0.0.1:{silent.sockets[0].getsockname()[1]}"}
        server = Server(MACHINE_LOOPBACK.bind(0), Proxy(gate, variables).serve)
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(get("http://good.invalid/").encode())
        await asyncio.wait_for(closed.wait(), 20)
        await server.close()
    assert not gate.failures


@pytest.mark.parametrize(("version", "is_set"), [(22, False), (24, True)])
def test_node_is_told_to_use_the_proxy_only_if_it_does_so_quietly(tmp_path, version, is_set):
    for folder in ("bin", "include/node"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "bin/node").touch(0o755)
    (tmp_path / "include/node/node_version.h").write_text(f"#define NODE_MAJOR_VERSION {version}\n")
    assert ("NODE_USE_ENV_PROXY" in with_proxy({"PATH": f"{tmp_path}/bin"}, 1, has_open_ports=False)) is is_set


async def test_a_body_is_passed_on(rig, gate, upstream_proxy):
    body = "x" * 1_000_000
    await talk(gate, rig.env, f"POST http://good.invalid/ HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000\r\n\r\n{body}")
    assert upstream_proxy.requests[0].body == body.encode()


async def test_a_tunnel_goes_through_the_users_proxy_with_their_login(gate, upstream_proxy):
    variables = {"HTTPS_PROXY": upstream_proxy.url.replace("//", "//me:p%40ss@")}
    answer = await talk(gate, variables, connect("good.invalid:443") + get("/inside", "Connection: close\r\n"))
    assert upstream_proxy.targets == ["good.invalid:443", "/inside"]
    assert upstream_proxy.requests[0].headers["Proxy-Authorization"] == "Basic bWU6cEBzcw=="
    assert answer.endswith("the-package")


@pytest.mark.parametrize("request_text", [get("http://bad.invalid/"), connect("bad.invalid:443")])
async def test_a_refusal_gives_its_reason_and_sends_nothing(rig, gate, upstream_proxy, request_text):
    answer = await talk(gate, rig.env, request_text)
    assert answer.startswith("HTTP/1.1 403")
    assert "Not that one." in answer
    assert not upstream_proxy.requests


@pytest.mark.parametrize(
    "host", ["localhost", "a.localhost.", "127.0.0.1", "127.1", "2130706433", "0x7f.1", "0", "[::1]", "[::ffff:7f00:1]"]
)
async def test_the_loopback_is_refused_in_any_spelling_without_a_question(rig, gate, upstream_proxy, host):
    assert (await talk(gate, rig.env, connect(f"{host}:80"))).startswith("HTTP/1.1 403")
    assert not gate.asked
    assert not upstream_proxy.requests


@pytest.mark.parametrize("host", ["169.254.7.7", "fe80::1", "::ffff:169.254.7.7", "224.0.0.1", "::"])
def test_the_link_counts_as_local(host):
    assert upstream.is_local(host)


async def test_a_name_that_leads_to_the_loopback_is_refused(gate, monkeypatch):
    resolve_all_names_to(monkeypatch, "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as service:
        answer = await talk(gate, {}, connect(f"good.invalid:{service.getsockname()[1]}"))
        assert not was_reached(service)
    assert answer.startswith("HTTP/1.1 403")
    assert "loopback" in gate.failures[0]


async def test_without_a_proxy_of_the_users_the_host_is_asked_directly(gate, upstream_proxy, monkeypatch):
    resolve_all_names_to(monkeypatch, "127.0.0.1")
    monkeypatch.setattr(upstream, "is_local", lambda host: False)
    answer = await talk(gate, {}, get(f"http://good.invalid:{upstream_proxy.server_port}/a"))
    assert upstream_proxy.targets == ["/a"]
    assert answer.endswith("the-package")


async def test_a_failure_of_the_users_proxy_is_named(rig, gate, upstream_proxy):
    upstream_proxy.tunnel_status = 407
    await talk(gate, rig.env, connect("good.invalid:443"))
    await talk(gate, {"https_proxy": f"127.0.0.1:{unused_port()}"}, connect("good.invalid:443"))
    answer = await talk(gate, {"https_proxy": "socks5://me:hidden@127.0.0.1:1"}, connect("good.invalid:443"))
    refused, down, socks = gate.failures
    assert "407" in refused
    assert "the user's proxy" in down
    assert "https_proxy" in socks
    assert answer.startswith("HTTP/1.1 502")
    assert "hidden" not in answer


@pytest.mark.parametrize("text", ["\x05\x01\x00\r\n\r\n", get("/a"), get("ftp://good.invalid/"), connect("a:b:c")])
async def test_what_is_no_proxy_request_is_refused(gate, text):
    assert (await talk(gate, {}, text)).startswith("HTTP/1.1 400")


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("corp.invalid", "git.corp.invalid", True),
        ("a.invalid, .corp.invalid", "corp.invalid", True),
        ("corp.invalid", "notcorp.invalid", False),
        ("corp.invalid:8080", "corp.invalid", False),
        ("192.0.2.0/24", "192.0.2.9", True),
        ("*", "a.invalid", True),
        ("", "a.invalid", False),
    ],
)
def test_the_users_no_proxy_holds(no_proxy, host, is_direct):
    variables = {"https_proxy": "http://proxy.invalid:3128", "NO_PROXY": no_proxy}
    assert (upstream.find_user_proxy("https", Destination(host, 443), variables) is None) is is_direct
