"""The gateway, in front of a scripted server that plays the user's running Ollama."""

import itertools
import json
import socket
import threading

import pytest

from lca_core.llm.local import state
from lca_core.llm.local.ollama import chat, existing
from lca_core.llm.model_info import ModelInfo
from lca_core.protocol.errors import LcaError
from tests.llm.local.support import local_client
from tests.support.model_server import Raw, whole
from tests.support.rig import until

HELLO = {"messages": [{"role": "user", "content": "Hello"}]}


def line(content="", done=False, **message):
    fields = {"done_reason": "stop", "prompt_eval_count": 20, "eval_count": 5} if done else {}
    data = {"message": {"role": "assistant", "content": content, **message}, "done": done, **fields}
    return json.dumps(data, ensure_ascii=False).encode() + b"\n"


class ScriptedOllama:
    def __init__(self, server):
        self.server = server
        self.replies = []
        self.requests = []
        self.models = {"coder:30b": (3_000, ["completion", "tools", "thinking", "insert"])}
        server.routes["/api/version"] = {"version": "0.24.0"}
        server.routes["/api/tags"] = self._tags
        server.routes["/api/show"] = self._show
        server.routes["/api/chat"] = server.routes["/api/generate"] = self._reply

    def _tags(self, _):
        return {"models": [{"name": name, "size": size} for name, (size, _) in self.models.items()]}

    def _show(self, body):
        _, capabilities = self.models.get(body["model"]) or self.models[f"{body['model']}:latest"]
        facts = {"general.architecture": "qwen", "qwen.context_length": 20_000, "general.parameter_count": 30 * 10**9}
        return {"capabilities": capabilities, "details": {"family": "qwen"}, "model_info": facts}

    def _reply(self, body):
        if not body.keys() & {"messages", "prompt"}:
            return {"done": True, "done_reason": "load"}
        self.requests.append(body)
        return self.replies.pop(0)


@pytest.fixture
def ollama(rig, other, monkeypatch):
    rig.env["OLLAMA_HOST"] = other.origin
    monkeypatch.setenv("OLLAMA_HOST", other.origin)
    return ScriptedOllama(other)


@pytest.fixture
def client(ollama):
    record = state.InstalledModel(
        "coder", "", "", "", 4096, runtime="ollama", ollama_model="coder:30b", ollama_url=ollama.server.origin
    )
    state.set_installed(record)
    with local_client() as connected:
        yield connected


def test_a_turn_with_a_tool_call_runs_on_a_model_that_needs_no_download(rig, hub, ollama):
    assert "Ready, with coder:30b and a context of 20,000" in rig.lca("local", "--yes").stdout
    assert f"yours at {ollama.server.origin}" in rig.lca("local", "--status").stdout
    rig.write("notes.txt", "marzipan")
    calls = [{"function": {"name": "read_file", "arguments": {"path": "notes.txt"}}}]
    ollama.replies = [
        Raw([line(thinking="Let me see."), line(tool_calls=calls), line(done=True)]),
        Raw([line("It says\u2028"), line("marzipan."), line(done=True)]),
    ]
    assert "marzipan." in rig.lca("run", "What is in the notes?").stdout
    request = ollama.requests[-1]
    assert (request["truncate"], request["shift"], request["options"]["num_ctx"]) == (False, False, 20_000)
    call, result = request["messages"][-2:]
    assert (call["tool_calls"], call["thinking"]) == (calls, "Let me see.")
    assert (result["tool_name"], "marzipan" in result["content"]) == ("read_file", True)


def test_only_its_health_is_told_without_the_key(client, ollama):
    for key in ("", "Bearer wrong"):
        headers = {"Authorization": key}
        assert client.get("/health", headers=headers).status_code == 200
        for path in ("/props", "/v1/models"):
            assert client.get(path, headers=headers).status_code == 401
        for path in ("/v1/chat/completions", "/infill"):
            assert client.post(path, json=HELLO, headers=headers).status_code == 401
    assert client.post("/api/chat", json=HELLO).status_code == 404
    assert not ollama.requests


def test_it_describes_the_model_and_answers_without_a_stream(client, ollama):
    properties = client.get("/props").json()
    assert (properties["total_slots"], properties["default_generation_settings"]["n_ctx"]) == (1, 4096)
    listed = ModelInfo.from_listing(client.get("/v1/models").json()["data"][0])
    assert (listed.size, listed.reasons) == (30, True)
    ollama.replies = [Raw([line("Hi", done=True).strip()]), {"response": "1", "done": True, "done_reason": "length"}]
    reply = client.post("/v1/chat/completions", json=HELLO).json()
    assert (reply["choices"][0]["message"]["content"], reply["usage"]["total_tokens"]) == ("Hi", 25)
    filled = client.post("/infill", json={"input_prefix": "x = ", "input_suffix": "", "stop": "\n"}).json()
    assert filled == {"content": "1", "stop_type": "limit"}
    assert (ollama.requests[-1]["suffix"], ollama.requests[-1]["options"]["stop"]) == ("\n", ["\n"])


def test_no_failure_looks_like_a_reply(client, ollama):
    for body in (b"{", b"[]", b'{"messages": []}', b'{"messages": [{"content": 3}]}'):
        assert client.post("/v1/chat/completions", content=body).status_code == 400
    ollama.replies = [
        whole({"error": "the input length exceeds the context length"}, 400),
        Raw([b"<html>"]),
        Raw([line("Hal"), b'{"error": "out of memory"}\n']),
        Raw([line("Hal")]),
    ]
    replies = [client.post("/v1/chat/completions", json=HELLO | {"stream": True}) for _ in range(4)]
    assert [reply.status_code for reply in replies] == [400, 502, 200, 200]
    assert "out of memory" in replies[2].text
    assert "broke off" in replies[3].text
    assert not any("[DONE]" in reply.text for reply in replies)


@pytest.mark.parametrize("piece", [b" ", line("more")], ids=["reading", "writing"])
def test_ollama_is_stopped_when_the_client_leaves(client, ollama, piece):
    began = threading.Event()
    ended = threading.Event()

    def endless():
        began.set()
        try:
            yield from itertools.cycle([piece, 0.01])
        finally:
            ended.set()

    ollama.server.routes["/api/chat"] = lambda _: Raw(endless())
    body = json.dumps(HELLO | {"stream": True}).encode()
    head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n"
    with socket.create_connection((client.base_url.host, client.base_url.port)) as connection:
        connection.sendall(f"{head}Authorization: {client.headers['Authorization']}\r\n\r\n".encode() + body)
        until(began.is_set, "Ollama has the request")
        if piece.strip():
            connection.recv(1)
    until(ended.is_set, "the request to Ollama is closed")
    ollama.server.routes["/api/chat"] = Raw([line("Hi", done=True)])
    assert client.post("/v1/chat/completions", json=HELLO).is_success


def test_an_ollama_that_has_stopped_is_named(client, ollama):
    ollama.server.close()
    assert client.post("/v1/chat/completions", json=HELLO).status_code == 503
    until(lambda: "The server ended" in state.log_path().read_text(), "the gateway ends")
    with pytest.raises(LcaError, match="does not serve coder:30b"), local_client():
        pass


def test_the_default_is_the_largest_local_model_with_tools_that_fits(rig, ollama):
    ollama.models |= {"huge:latest": (10**15, ["completion", "tools"]), "plain:latest": (9_000, ["completion"])}
    ollama.models |= {"small:latest": (1_000, ["completion", "tools"]), "vectors:latest": (9_000, ["embedding"])}
    listing = rig.lca("local", "--list").stdout
    assert "* ollama:coder:30b" in listing
    assert "ollama:plain " in listing
    assert "vectors" not in listing


def test_a_model_of_the_catalogue_that_ollama_has_is_not_downloaded(rig, ollama):
    ollama.models["qwen3.5:4b"] = (1_000, ["completion", "tools"])
    assert "which has it" in rig.lca("local", "qwen3.5-4b", status=2).stdout


def test_a_cloud_model_and_an_old_server_are_left_out(ollama):
    assert existing.list_models()
    ollama.server.routes["/api/version"] = {"version": "0.12.5"}
    assert not existing.list_models()
    ollama.server.routes["/api/version"] = {"version": "0.24.0"}
    ollama.server.routes["/api/tags"] = {
        "models": [{"name": "coder:30b", "size": 1, "remote_host": "https://a.invalid"}]
    }
    assert not existing.list_models()


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":9000", "http://127.0.0.1:9000"),
        ("[::]:9000", "http://[::1]:9000"),
        ("http://localhost", "http://localhost:80"),
        ("gpu.example.invalid", ""),
        ("https://localhost", ""),
        ("localhost:port", ""),
    ],
)
def test_only_a_server_on_this_machine_is_looked_for(host, url):
    assert existing.local_server_url(host) == url


def loaded(family="qwen", thinks_unasked=True):
    details = {"capabilities": ["thinking"], "details": {"family": family}}
    return chat.LoadedModel("", "name", "alias", 4096, details, thinks_unasked)


@pytest.mark.parametrize(
    ("model", "fields", "think"),
    [
        (loaded(), {}, True),
        (loaded(thinks_unasked=False), {}, False),
        (loaded(thinks_unasked=False), {"reasoning_effort": "high"}, True),
        (loaded(), {"reasoning_effort": "none"}, False),
        (loaded(), {"chat_template_kwargs": {"enable_thinking": False, "reasoning_effort": "off"}}, False),
        (loaded("gpt-oss"), {"reasoning_effort": "high"}, "high"),
        (loaded("gpt-oss"), {"reasoning_effort": "none"}, "low"),
    ],
)
def test_the_effort_becomes_ollamas_switch_or_level(model, fields, think):
    assert chat.encode_request(model, HELLO | fields)["think"] == think


def test_token_probabilities_are_asked_for_and_passed_back():
    request = chat.encode_request(loaded(), HELLO | {"logprobs": True, "top_logprobs": 8})
    assert (request["logprobs"], request["top_logprobs"]) == (True, 8)
    entries = [{"token": "a", "logprob": -1, "top_logprobs": [{"token": "b", "logprob": -2}]}]
    chunk = chat.ReplyTranslator("m").to_chunk({"message": {"content": "a"}, "done": False, "logprobs": entries})
    assert chunk["choices"][0]["logprobs"] == {"content": entries}


def test_images_a_schema_and_sampling_are_passed_on():
    parts = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}, {"type": "text", "text": "See"}]
    body = {"messages": [{"role": "user", "content": parts}], "temperature": 0, "seed": 7, "max_tokens": 9}
    body["response_format"] = {"type": "json_schema", "json_schema": {"schema": {"type": "object"}}}
    request = chat.encode_request(loaded(), body)
    assert request["messages"] == [{"role": "user", "content": "See", "images": ["AAAA"]}]
    assert request["format"] == {"type": "object"}
    assert request["options"] == {"temperature": 0, "seed": 7, "num_predict": 9, "num_ctx": 4096}
