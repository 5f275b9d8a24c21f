"""The real Ollama as the runtime, with a model of a few kilobytes."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from lca_core.environment.sandbox.backends import bubblewrap_program
from lca_core.llm.local import chat_formats, child, server, state
from lca_core.llm.local.ollama import chat, existing, gateway, isolation, store
from lca_core.protocol.errors import LcaError
from tests.llm.local.support import gguf_bytes, local_client, write_version_1
from tests.support.rig import alive, until

pytestmark = pytest.mark.usefixtures("real_ollama")

PARAMETERS = {"type": "object", "properties": {"path": {"type": "string"}, "line": {"type": "integer"}}}
TOOL = {"name": "read", "description": "Read a file.", "parameters": PARAMETERS | {"required": ["path"]}}
HISTORY = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Look."},
    {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "read", "arguments": {"path": "a"}}}]},
    {"role": "tool", "content": "Its text.", "tool_name": "read"},
]


def ask(client, text, **fields):
    body = {"messages": [{"role": "user", "content": text}], "temperature": 0, "max_tokens": 3}
    return client.post("/v1/chat/completions", json=body | fields)


def runners(folder):
    return alive(f"runner --model {folder}")


def users_store(rig, tiny_model):
    """Put the model into the store that OLLAMA_MODELS names, as `lca`."""
    models = Path(rig.env["OLLAMA_MODELS"])
    store.link_gguf(models, tiny_model, "llama", chat_formats.find({"tokenizer.ggml.pre": "smollm"}))
    return models


@contextmanager
def plain_ollama(rig, models):
    url = f"http://127.0.0.1:{child.free_port()}"
    variables = {"OLLAMA_HOST": url, "OLLAMA_MODELS": str(models), "OLLAMA_NO_CLOUD": "1", "HOME": str(rig.outside)}

    def answers():
        with suppress(httpx.TransportError):
            return client.get("/api/version").is_success

    command = [rig.home / "bin/ollama", "serve"]
    with child.start(command, subprocess.DEVNULL, **variables), existing.client(url, 60) as client:
        until(answers, "Ollama listens")
        yield client


def test_it_serves_a_file_where_it_lies_and_keeps_to_the_context(rig, tiny_model, real_ollama):
    shown = rig.lca("local", str(tiny_model), "--yes", "--context", "2048").stdout
    assert f"Use:      {real_ollama}" in shown
    assert "Download:" not in shown
    with local_client() as client:
        assert ask(client, "x" * 1800).json()["usage"]["completion_tokens"] == 3
        refusal = ask(client, "x" * 2100)
        assert (refusal.status_code, "context length" in refusal.text) == (400, True)
        reply = ask(client, "x" * 1950, max_tokens=500).json()
        assert reply["choices"][0]["finish_reason"] == "length"
        assert reply["usage"]["total_tokens"] <= 2049
        assert client.get("/props").json()["chat_template_caps"]["supports_tools"]
    assert [path.resolve() for path in state.folder().rglob("sha256-*") if path.is_symlink()] == [tiny_model]


def test_ollama_has_a_network_of_its_own_and_ends_with_the_gateway(rig, tiny_model):
    rig.env["OLLAMA_ORIGINS"] = "https://example.invalid"
    rig.env["HTTPS_PROXY"] = "http://ada:a-password@127.0.0.1:1"
    rig.lca("local", str(tiny_model), "--yes")
    (runner,) = runners(state.folder())
    assert os.readlink(f"/proc/{runner}/ns/net") != os.readlink("/proc/self/ns/net")
    assert Path(f"/proc/{runner}/net/route").read_text().splitlines()[1:] == []
    assert "a-password" not in state.log_path().read_text()
    assert "example.invalid" not in state.log_path().read_text()
    assert not alive(state.running().key)
    (process,) = alive(f"--port {state.running().port} --socket")
    os.kill(process, signal.SIGKILL)
    until(lambda: not runners(state.folder()), "Ollama has ended")
    with local_client() as client:
        assert ask(client, "Hello").is_success


def test_bubblewrap_isolates_where_only_it_may(rig, monkeypatch):
    own_copy = bubblewrap_program.installed_program()
    own_copy.parent.mkdir(parents=True)
    own_copy.symlink_to(shutil.which("bwrap"))
    with monkeypatch.context() as patch:
        patch.setattr("sys.executable", "/bin/false")
        wrapper = isolation.find_wrapper()
    with socket.socket() as listener:
        script = f"readlink /proc/self/ns/net /proc/self/fd/{listener.fileno()}"
        output = subprocess.check_output([*wrapper, "/bin/sh", "-c", script], pass_fds=[listener.fileno()], text=True)
    network, inherited = output.split()
    assert network != os.readlink("/proc/self/ns/net")
    assert inherited.startswith("socket:")


def test_a_server_that_was_isolated_does_not_start_without_it(rig, tiny_model, monkeypatch):
    monkeypatch.setattr(isolation, "find_wrapper", lambda: None)
    options = ["--program", str(rig.home / "bin/ollama"), "--model", str(tiny_model), "--port", "0", "--isolated"]
    monkeypatch.setattr("sys.argv", ["gateway", *options])
    with pytest.raises(LcaError, match="network of its own"):
        gateway.main()


def test_a_set_up_of_version_1_moves_to_ollama_with_the_same_file(rig, hub, tiny_model):
    write_version_1(tiny_model, state.folder() / "llama.cpp/bin/llama-server")
    assert "Ready, with smollm2 and a context of 8,192" in rig.lca("local", "--yes").stdout
    assert (state.installed().runtime, state.installed().file) == ("ollama", str(tiny_model))
    assert not hub.fetched


def test_a_model_that_ollama_cannot_load_goes_on_to_the_next_runtime(rig, tiny_model):
    tiny_model.write_bytes(tiny_model.read_bytes().replace(b"token_embd", b"token_lost"))
    done = rig.lca("local", str(tiny_model), "--yes", status=1)
    assert done.stdout.index("Loading tiny") < done.stdout.index("Downloading an installer")
    assert "Ollama cannot load tiny" in state.log_path().read_text()
    assert not state.installed()


def test_a_file_of_another_family_is_not_given_to_ollama(rig, hub):
    hub.repositories["o/r"] = {"m.gguf": gguf_bytes()}
    assert "ollama pull" in rig.lca("local", "o/r", "--yes", "--runtime", "ollama", status=2).stderr


def test_a_model_of_a_stopped_ollama_is_the_default_and_its_store_is_left_as_it_was(rig, hub, tiny_model):
    models = users_store(rig, tiny_model)
    before = {path: path.lstat().st_mtime_ns for path in models.rglob("*")}
    assert "* ollama:lca" in rig.lca("local", "--list").stdout
    assert "Ready, with lca and a context of 8,192" in rig.lca("local", "--yes").stdout
    with local_client() as client:
        assert ask(client, "Hello").is_success
    assert {path: path.lstat().st_mtime_ns for path in models.rglob("*")} == before


def test_a_running_ollama_is_used_and_left_running_and_its_files_serve_once_it_is_gone(rig, tiny_model):
    models = users_store(rig, tiny_model)
    with plain_ollama(rig, models) as users:
        rig.env["OLLAMA_HOST"] = str(users.base_url)
        rig.lca("local", "lca", "--yes", "--context", "3000")
        assert not runners(state.folder())
        assert [model["context_length"] for model in users.get("/api/ps").json()["models"]] == [3000]
        server.stop()
        assert users.get("/api/ps").json()["models"]
    with local_client() as client:
        assert ask(client, "Hello").is_success
    assert runners(state.folder())


def test_a_schema_holds_without_thinking_in_a_built_in_format(rig, tiny_model):
    models = users_store(rig, tiny_model)
    store.link_gguf(models, tiny_model, "qwen35", chat_formats.find({"general.architecture": "qwen35"}))
    body = {"messages": HISTORY[:2], "temperature": 0, "max_tokens": 6, "reasoning_effort": "none"}
    body["response_format"] = {"type": "json_schema", "json_schema": {"schema": {"enum": ["yes"]}}}
    with plain_ollama(rig, models) as ollama:
        model = chat.LoadedModel("", store.MODEL_NAME, "", 2048, existing.show(ollama, store.MODEL_NAME))
        texts = []
        for each in (model, replace(model, schema_name=store.SCHEMA_MODEL_NAME)):
            reply = ollama.post("/api/chat", json=chat.encode_request(each, body) | {"stream": False})
            texts.append(reply.json()["message"]["content"].strip())
    with_parser, without_parser = texts
    assert with_parser != '"yes"'
    assert without_parser == '"yes"'


def test_the_prompt_of_each_family_has_the_tools_the_calls_and_their_results(rig, tiny_model):
    expected = {
        "llama": [
            "Be brief.\n\nYou have access to the following tools:\n"
            '<tools>[{"type":"function","function":{"name":"read"',
            '<tool_call>[{"name": "read", "arguments": {"path":"a"}}]</tool_call><|im_end|>\n<|im_start|>user\n'
            "<tool_response>\nIts text.\n</tool_response><|im_end|>\n<|im_start|>assistant\n",
        ],
        "smollm3": [
            '<tools>\n{"name":"read","description":"Read a file."',
            '<think>\n\n</think>\n<tool_call>\n{"name": "read", "arguments": {"path":"a"}}\n</tool_call><|im_end|>\n'
            "<|im_start|>user\nIts text.<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n",
        ],
        "gpt-oss": [
            "// Read a file.\ntype read = (_: {\nline?: number,\npath: string,\n}) => any;\n\n} // namespace functions",
            "<|start|>user<|message|>Look.<|end|><|start|>assistant<|channel|>commentary to=functions.read "
            '<|constrain|>json<|message|>{"path":"a"}<|call|>'
            "<|start|>functions.read to=assistant<|channel|>commentary<|message|>Its text.<|end|><|start|>assistant",
        ],
        "qwen35": ["<function=read>\n<parameter=path>\na\n", "<|im_start|>assistant\n<think>\n\n</think>\n\n"],
    }
    models = users_store(rig, tiny_model)
    with plain_ollama(rig, models) as ollama:
        for architecture, (middle, end) in expected.items():
            metadata = {"general.architecture": architecture}
            if architecture == "llama":
                metadata["tokenizer.ggml.pre"] = "smollm"
            store.link_gguf(models, tiny_model, architecture, chat_formats.find(metadata))
            body = {"model": store.MODEL_NAME, "messages": HISTORY, "tools": [{"type": "function", "function": TOOL}]}
            reply = ollama.post("/api/chat", json=body | {"think": False, "_debug_render_only": True})
            prompt = reply.json()["_debug_info"]["rendered_template"]
            assert middle in prompt
            assert prompt.endswith(end)
