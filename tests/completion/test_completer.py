"""Which server is asked, in which way, and what it is never sent."""

import asyncio
import base64
import itertools
import json
import os
import random
import threading

import pytest

from lca_core.completion.completer import CodeCompleter
from lca_core.completion.excerpt import CursorContext
from lca_core.completion.files import WithheldError
from lca_core.config import layers
from lca_core.environment.files.paths import PathGuard
from lca_core.guards.secrets import Redactor
from lca_core.llm.retries import CircuitBreaker
from lca_core.protocol.errors import LcaError
from tests.support.model_server import DONE, Raw, delta, error, say
from tests.support.servers import as_llamacpp, as_ollama, entry


class Project:
    def __init__(self, root, model):
        root.mkdir(parents=True)
        self.root, self.now = root, 0
        self.settings = {"providers": {"box": entry(model)}, "provider": "box"}
        self.guard = PathGuard(root)
        self.completer = CodeCompleter(self.guard, Redactor(), CircuitBreaker(lambda: self.now))

    async def suggest(self, name="a.py", before="x = ", after="\ny = 2"):
        spot = CursorContext(str(self.root / name), before, after, before.count("\n"))
        return await self.completer.suggest(spot, layers.load(self.root, self.settings, variables=os.environ).providers)


@pytest.fixture
async def project(tmp_path, lca_home, model):
    made = Project(tmp_path / "repository" / "project", model)
    model.default = say("chatted")
    yield made
    await made.completer.close()


def filling(server, path, reply):
    bodies = []
    server.routes[path] = lambda body: bodies.append(body) or reply
    return bodies


FILLED = {"choices": [{"text": "filled", "finish_reason": "stop"}]}


async def test_llama_server_gets_infill_and_the_call_is_audited(project, model, lca_home):
    as_llamacpp(model)
    bodies = filling(model, "/infill", {"content": "filled\nhal", "stop_type": "limit"})
    assert await project.suggest() == "filled"
    assert (bodies[0]["input_prefix"], bodies[0]["input_suffix"]) == ("x = ", "\ny = 2\n")
    record = json.loads((lca_home / "audit" / "000001.jsonl").read_text())
    assert (record["kind"], record["purpose"], record["file"]) == ("model_call", "completion", "a.py")


async def test_a_model_that_cannot_fill_is_asked_to_only_once(project, model):
    as_llamacpp(model)
    refused = filling(model, "/infill", error(501, "Infill is not supported by this model"))
    ignoring = filling(model, "/v1/completions", FILLED)
    assert [await project.suggest(), await project.suggest()] == ["chatted"] * 2
    assert len(refused) == 1 and not ignoring and "x = <CURSOR>\ny = 2" in model.requests[0].text


@pytest.mark.parametrize(("can", "expected"), [("completion insert", "filled"), ("completion", "chatted")])
async def test_ollama_gets_a_suffix_if_the_model_takes_one(project, model, can, expected):
    as_ollama(model, scripted=("1B", can))
    bodies = filling(model, "/v1/completions", FILLED)
    assert await project.suggest(after="") == expected
    assert [body["suffix"] for body in bodies] == ["\n"] * (expected == "filled")


@pytest.mark.parametrize(
    ("owner", "name", "prompt"),
    [
        ("vllm", "Qwen/Qwen2.5-Coder-1.5B", "<|fim_prefix|>{a}<|fim_suffix|>\n<|fim_middle|>"),
        ("organization_owner", "codestral-22b", "[SUFFIX]\n[PREFIX]{a}"),
        ("vllm", "llama-3", None),
        ("somebody", "starcoder2", None),
    ],
)
async def test_a_familys_tokens_go_only_to_servers_that_take_a_raw_prompt(project, model, owner, name, prompt):
    model.routes["/v1/models"] = {"data": [{"id": name, "owned_by": owner}]}
    bodies = filling(model, "/v1/completions", FILLED)
    project.settings["routing"] = {"completion": f"box/{name}"}
    assert await project.suggest(before="{a}", after="") == ("filled" if prompt else "chatted")
    assert [(body["prompt"], "suffix" in body) for body in bodies] == [(prompt, False)] * bool(prompt)


async def test_cancelling_closes_the_connection(project, model):
    began, closed = threading.Event(), threading.Event()

    def endless():
        began.set()
        try:
            yield from itertools.cycle([b" ", 0.02])
        finally:
            closed.set()

    as_llamacpp(model)
    model.routes["/infill"] = lambda _: Raw(endless())
    asking = asyncio.create_task(project.suggest())
    assert await asyncio.to_thread(began.wait, 20)
    asking.cancel()
    assert await asyncio.to_thread(closed.wait, 20)


async def test_some_files_cause_no_traffic_at_all(project, model):
    root = project.root
    (root.parent / ".git").mkdir()
    (root.parent / ".gitignore").write_text("build/\n*.log\n")
    (root / "sub").mkdir()
    (root / "sub" / ".gitignore").write_text("local.py\n")
    (root / "to-env.py").symlink_to(".env")
    (root / "to-outside.py").symlink_to("../outside.py")
    (root / "link.log").symlink_to("a.py")
    project.settings["sandbox"] = {"hidden": ["private"]}
    for name in (
        *("build/deep/a.py", "a.log", "sub/local.py", "node_modules/a.js", ".git/config", "link.log"),
        *(".env", "prod.env", "to-env.py", "tls.KEY", "id_ed25519", "secrets.yaml", ".npmrc", ".lca/config.yaml"),
        *("private/a.py", ".ssh/config", "../outside.py", "to-outside.py", "."),
    ):
        with pytest.raises(WithheldError):
            await project.suggest(name)
    assert not model.fetched and not model.requests
    for name in "secrets.py", ".env.example", "sub/new.py":
        assert await project.suggest(name)


async def test_secrets_are_redacted_before_the_cut(project, model):
    material = base64.encodebytes(random.Random(1).randbytes(4500)).decode()
    key = f"-----BEGIN PRIVATE KEY-----\n{material}-----END PRIVATE KEY-----\n"
    (project.root / "sub").mkdir()
    (project.root / "sub" / ".env").write_text("DB_PASSWORD=plum-47-quince\n")
    assert await project.suggest("sub/a.py", f"{key}connect('plum-47-quince')\nx = ", f"\n{key}")
    sent = model.requests[0].text
    assert "[SECRET_" in sent and not any(part in sent for part in (*material.split(), "quince"))
    assert not await project.suggest("sub/a.py", "connect('plum-4", "7-quince')")
    assert len(model.requests) == 1


async def test_the_passwords_of_settings_files_are_redacted(project, model):
    (project.root / "deploy").mkdir()
    (project.root / "deploy" / "app.ini").write_text("password = plum-47-medlar\n")
    assert await project.suggest("app.yaml", "password: quince\nnote: plum-47-medlar\nport: ", "\n")
    assert model.requests[0].text.count("[SECRET_") == 2
    assert not await project.suggest("app.yaml", "password: sorrel", "\n")


async def test_a_cloud_is_used_only_if_routed_and_never_against_a_rule(project, model):
    shown = as_ollama(model, scripted=("8B", "completion"), small=("1B", "completion"))
    shown["scripted:latest"]["remote_host"] = "https://cloud.invalid"
    with pytest.raises(LcaError, match="routing.completion"):
        await project.suggest()
    rules = [{"match": "inner/**", "provider": "box", "model": "small"}]
    project.settings["routing"] = {"completion": "box/scripted", "rules": rules}
    with pytest.raises(WithheldError, match="inner"):
        await project.suggest("inner/a.py")
    assert not model.requests and await project.suggest()
    rules[0]["provider"] = "vllm"
    with pytest.raises(WithheldError, match="inner"):
        await project.suggest("inner/a.py")
    project.settings["routing"]["completion"] = "box/small"
    assert await project.suggest("inner/a.py")


async def test_a_failing_server_is_left_alone_and_nothing_stands_in(project, model, other):
    project.settings["providers"]["spare"] = entry(other)
    project.settings["fallback"] = {"providers": ["spare"]}
    model.script(error(500, "out of memory"))
    for project.now in 0, 29:
        with pytest.raises(LcaError, match="out of memory"):
            await project.suggest()
    assert len(model.requests) == 1 and not other.fetched and not other.requests
    project.now = 31
    assert await project.suggest() == "chatted"


async def test_a_model_that_only_reasons_is_named(project, model):
    model.script(Raw([delta(reasoning_content="Hmm"), delta("length"), DONE]))
    with pytest.raises(LcaError, match="reasoning"):
        await project.suggest()
