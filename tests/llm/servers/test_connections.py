"""Addresses, proxies and certificates."""

import socket
import ssl
import subprocess
import threading
from contextlib import closing, suppress
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from lca_core.config.proxies import proxy_for
from tests.support.model_server import ModelServer, refusal, responses_stream
from tests.support.responses_api import message_item
from tests.support.rig import LCA

DEPLOYMENT = "/openai/deployments/mine/chat/completions"


@pytest.fixture
def variables(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return monkeypatch.setenv


async def test_the_address_that_azures_portal_shows_works(rig, chat):
    rig.model.chat_paths = {DEPLOYMENT}
    rig.configure(baseUrl=f"{rig.model.origin}{DEPLOYMENT}?api-version=2025-01-01-preview", apiKey="key-1234567")
    request = await chat.turn()
    assert request.path == f"{DEPLOYMENT}?api-version=2025-01-01-preview"
    assert request.headers["api-key"] == "key-1234567"


async def test_a_deployment_that_needs_responses_is_asked_at_its_resource(rig, chat):
    rig.model.chat_paths = {DEPLOYMENT, "/openai/v1/responses"}
    rig.use_preset("azure", baseUrl=f"{rig.model.origin}{DEPLOYMENT}?api-version=1", model="gpt-6-sol")
    refused = refusal("The chatCompletion operation does not work with the specified model.")
    request = await chat.turn(refused, responses_stream([message_item("Here.")]))
    assert (request.path, request.body["model"]) == ("/openai/v1/responses", "mine")


@pytest.mark.parametrize(
    ("no_proxy", "url", "is_direct"),
    [
        ("localhost,fd00::/8", "http://[fd00::5]:8000", True),
        ("localhost,[::1]", "http://gpu.example", False),
        ("[fd00::5]", "http://[fd00::5]", True),
        ("10.0.0.0/8", "http://10.1.2.3", True),
        ("10.0.0.0/8", "http://11.1.2.3", False),
        (".example.com", "https://api.example.com", True),
        ("a.org, *.example.com", "https://api.example.com", True),
        ("example.com:8000", "http://example.com:9000", False),
        ("example.com", "https://notexample.com", False),
        ("<local>,*", "https://any.example", True),
        ("", "http://127.0.0.1:8000", True),
    ],
)
def test_no_proxy(variables, no_proxy, url, is_direct):
    variables("ALL_PROXY", "proxy.example:3128")
    variables("no_proxy", no_proxy)
    assert proxy_for(url) == (None if is_direct else "http://proxy.example:3128")


def test_only_the_proxy_that_an_address_uses_must_make_sense(variables):
    variables("https_proxy", "http://proxy.example:3128")
    variables("all_proxy", "socks4://proxy.example:1080")
    assert proxy_for("https://a.example") == "http://proxy.example:3128"
    with pytest.raises(ValueError, match="all_proxy is neither"):
        proxy_for("http://a.example")


class SocksProxy(StreamRequestHandler):
    """Takes any name, and answers the request itself."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\x05\x00")
        self.server.names.append(self.rfile.read(self.rfile.read(5)[4] + 2)[:-2].decode())
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        with closing(socket.create_connection(("127.0.0.1", self.server.target))) as upstream:
            threading.Thread(target=relay, args=(upstream, self.connection), daemon=True).start()
            relay(self.connection, upstream)


def relay(source, target):
    with suppress(OSError):  # The other direction has closed the sockets.
        while data := source.recv(65536):
            target.sendall(data)


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
@pytest.mark.parametrize("api", ["chat", "messages"])
def test_a_socks_proxy_carries_the_request(rig, scheme, api):
    with ThreadingTCPServer(("127.0.0.1", 0), SocksProxy) as proxy:
        proxy.daemon_threads = True
        proxy.names = []
        proxy.target = rig.model.port
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        rig.env |= {"all_proxy": f"{scheme}://127.0.0.1:{proxy.server_address[1]}", "no_proxy": "[::1],fd00::/8"}
        rig.use_preset("box", api=api, baseUrl="http://model.example.invalid/v1")
        try:
            assert "All done." in rig.turn()
        finally:
            proxy.shutdown()
    assert set(proxy.names) == {"model.example.invalid"}


def test_a_proxy_that_is_down_is_named(rig, other):
    other.close()
    rig.env["http_proxy"] = other.origin
    rig.configure(baseUrl="http://model.example.invalid/v1")
    assert "through your proxy" in rig.lca("run", "Hello.", status=1).stderr


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_an_authority_in_the_systems_store_is_trusted_and_no_other(rig, api):
    """The store is replaced only inside a bubblewrap of this test's."""
    store = rig.outside / "certs"
    store.mkdir()
    key = rig.outside / "key.pem"
    certificate = store / "ca-certificates.crt"
    subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", key]
    subprocess.run(
        ["openssl", "req", "-x509", *subject, *new_key, "-out", certificate], check=True, capture_output=True
    )
    subprocess.run(["openssl", "rehash", store], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with closing(ModelServer(tls)) as server:
        rig.use_preset("box", api=api, baseUrl=f"https://localhost:{server.port}/v1")
        assert "certificate" in rig.lca("run", "Hello.", status=1).stderr
        system = Path(ssl.get_default_verify_paths().openssl_capath).resolve()
        command = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", store, system, LCA, "run", "Hello."]
        done = subprocess.run(command, cwd=rig.root, env=rig.env, input="", capture_output=True, text=True)
    assert "All done." in done.stdout, done.stderr
