"""The subcommands that list or change what is stored: models, sessions, trust and keys."""

import json
import subprocess

import pytest

from tests.support.rig import LCA
from tests.support.servers import as_ollama, entry
from tests.support.terminal import Console


def test_models_are_listed_by_provider_with_failures_and_routes(rig, other):
    as_ollama(rig.model)
    other.routes["/v1/models"] = {"data": []}
    providers = {"ollama": entry(rig.model), "vllm": entry(other)}
    rig.yaml(provider="ollama", providers=providers, routing={"coding": "ollama/scripted"}, maxTokenz=1)
    done = rig.lca("models")
    assert f"ollama  {rig.model.origin}/v1\n  scripted:latest  tools" in done.stdout and "maxTokenz" in done.stderr
    assert f"vllm  {other.origin}/v1\n  It lists no model." in done.stdout
    assert "\ncoding: ollama/scripted (" in done.stdout
    listed = json.loads(rig.lca("models", "--json").stdout)
    assert {each["provider"]: len(each["models"]) for each in listed} == {"ollama": 1, "vllm": 0}
    assert [" ".join(each) for each in (*listed, *listed[0]["models"])] == [
        "provider url local models",
        "provider url local models",
        "name contextWindow tools chats",
    ]


async def test_sessions_are_listed_by_id_and_title(rig, chat):
    await chat.turn(text="About apples")
    assert rig.lca("sessions").stdout == f"{chat.session.id}  About apples\n"


def test_trust_is_asked_for_on_a_terminal_and_can_be_revoked(rig):
    def trusted():
        return "lca trust" not in rig.lca("config").stderr

    assert "no config that needs trust" in rig.lca("trust").stdout
    rig.write(".lca/config.yaml", "autoApprove: true")
    for answer, status in ("\n", 1), ("Y\n", 0):
        with Console(rig, LCA, "trust") as console:
            console.shows(r"(?s)autoApprove.*\[y/N\]")
            console.type(answer)
            assert console.ended() == status
        assert trusted() == (not status)
    rig.lca("trust", "--revoke")
    assert not trusted()


@pytest.mark.parametrize("piped", ["", "n\n", "y\n"])
def test_trust_without_a_terminal_needs_yes(rig, piped):
    rig.write(".lca/config.yaml", "autoApprove: true")
    done = subprocess.run(
        [LCA, "trust"], input=piped, cwd=rig.root, env=rig.env, text=True, capture_output=True, check=False
    )
    assert done.returncode == 2
    assert "autoApprove" in done.stdout
    assert "--yes" in done.stderr
    assert "lca trust" in rig.lca("config").stderr
    rig.lca("trust", "--yes")
    assert "lca trust" not in rig.lca("config").stderr


async def test_a_deleted_key_is_no_longer_sent(rig, chat):
    subprocess.run([LCA, "key", "set", "openai"], input=b"key-1234567\n", cwd=rig.root, env=rig.env, check=True)
    assert (await chat.turn()).headers["authorization"] == "Bearer key-1234567"
    rig.lca("key", "delete", "openai")
    assert "key-1234567" not in str((await chat.turn()).headers)
