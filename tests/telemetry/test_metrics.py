"""The metrics, as Prometheus reads them."""

import socket
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest
from prometheus_client import REGISTRY
from prometheus_client.parser import text_string_to_metric_families

from lca_core.guards.secrets import Redactor
from lca_core.protocol.messages import ToolCall
from lca_core.telemetry import metrics, tool_calls
from lca_core.telemetry.names import LabelLimiter
from tests.support.model_server import call, error, say
from tests.support.rig import until


def total(text, name, **labels):
    families = text_string_to_metric_families(text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    assert samples, name
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def test_lca_serve_counts_what_it_does(rig):
    rig.use("anthropic")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30)
    token_file = rig.setup.with_name("server-token.txt")

    def scrape():
        with suppress(OSError, httpx.ConnectError):
            client.headers["Authorization"] = f"Bearer {token_file.read_text().strip()}"
            response = client.get("/metrics")
            return response.text if response.is_success else None

    meanwhile = []

    def scrape_and_reply(_):
        meanwhile.append(scrape())
        return call("list_files", path=".")

    rig.model.script(
        scrape_and_reply,
        call("made_up"),
        say("Done."),
        error(400, "No."),
    )
    server = rig.start("serve", "--port", str(port))
    try:
        assert total(until(scrape, "the server listens"), "lca_requests_total") == 0
        for message in ("Go", "/help", "Fail"):
            client.post("/chat", json={"message": message})
        text = scrape()
    finally:
        server.kill()
        server.communicate()
        client.close()
    assert total(meanwhile[0], "lca_requests_total") == 1
    assert total(text, "lca_requests_total", provider="claude", model="scripted", purpose="chat") == 4
    assert total(text, "lca_request_failures_total", error="refused") == 1
    assert [total(text, "lca_turns_total", reason=reason) for reason in ("finished", "failed")] == [1, 1]
    assert total(text, "lca_steps_total") == 3
    assert [total(text, "lca_tokens_total", type=kind) for kind in ("input", "output", "cached")] == [30, 3, 0]
    assert total(text, "lca_tool_calls_total", tool="list_files", status="ok") == 1
    assert total(text, "lca_tool_calls_total", tool="unknown", status="failed") == 1
    assert "made_up" not in text
    assert "_created" not in text
    assert total(text, "lca_request_duration_seconds_bucket", le="+Inf") == 3
    assert total(text, "lca_first_token_seconds_count") == total(text, "lca_tool_duration_seconds_count") == 1


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("qwen2.5-coder:7b", "qwen2.5-coder:7b"),
        ("/home/me/models/small.gguf", "small.gguf"),
        (r"C:\Users\me\small.gguf", "small.gguf"),
        ("http://me:word@host/model", "other"),
        ("me:word@host", "other"),
        ("model-a-learnt-secret-value", "other"),
        ('x = "code"\n', "other"),
        ("m" * 500, "other"),
        ("", "other"),
    ],
)
def test_a_label_is_a_plain_name(name, label):
    redactor = Redactor()
    redactor.learn(["a-learnt-secret-value"])
    assert LabelLimiter(5).label_for(name, redactor.redact) == label


def test_names_are_bounded():
    limiter = LabelLimiter(3)
    assert {limiter.label_for(f"m{number}", str) for number in range(100)} == {"m0", "m1", "m2", "other"}
    assert limiter.label_for("m1", str) == "m1"


def test_a_wait_for_a_person_is_not_the_tools_time(monkeypatch):
    class Clock:
        monotonic = iter([0, 1, 101, 102, 500, 503]).__next__

    monkeypatch.setattr(tool_calls, "time", Clock)
    calls = tool_calls.ToolCallTelemetry()
    tool_call = ToolCall("1", "patient", {})
    with calls.time_work(tool_call), calls.exclude_wait(tool_call):
        pass
    with calls.time_work(tool_call):
        pass
    calls.record_end(tool_call, "ok", ["patient"], str)
    assert total(metrics.exposition().decode(), "lca_tool_duration_seconds_sum", tool="patient") == 5


def test_the_global_registry_is_left_alone():
    metrics.get().steps.inc()
    assert not [family.name for family in REGISTRY.collect() if family.name.startswith("lca_")]


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.real_start
def test_the_multiprocess_folder_of_another_program_is_not_used(rig, exists):
    folder = rig.outside / "metrics"
    if exists:
        folder.mkdir()
    rig.env["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
    assert "Done." in rig.turn(call("list_files", path="."), say("Done."))
    assert not list(folder.glob("*"))


def test_the_first_request_does_not_wait_for_the_library(rig):
    log = rig.outside / "imports.txt"
    imported = []

    def note_imports(_):
        imported.append(log.read_text())
        return say("Done.")

    rig.model.script(note_imports)
    command = [sys.executable, "-X", "importtime", "-m", "lca_core", "run", "Hello"]
    with log.open("w") as stderr:
        subprocess.run(command, cwd=rig.root, env=rig.env, stdin=subprocess.DEVNULL, stderr=stderr, check=True)
    assert "lca_core.telemetry" in imported[0]
    assert "prometheus" not in imported[0]
