"""Settings and keys that change while a chat is open count from its next step."""

import asyncio
import sys

import pytest

from lca_core.config import keys, layers, trust
from lca_core.disk import has_reliable_timestamps
from lca_core.protocol.editor import Decision
from tests.support.mcp import local
from tests.support.model_server import call
from tests.support.servers import entry
from tests.support.session import eventually


@pytest.fixture(autouse=True)
def no_keyring(monkeypatch):
    monkeypatch.setitem(sys.modules, "keyring", None)


async def at_rest(rig):
    """A file that has only just changed is read again anyway, which would hide a fault."""
    await eventually(
        lambda: all(has_reliable_timestamps(path.stat()) for path in rig.home.rglob("*")), "the files are at rest"
    )


async def after(chat, change):
    """The request that follows a change made in mid-turn."""

    def reply(_):
        change()
        return call("list_files")

    await at_rest(chat.rig)
    return await chat.turn(reply)


@pytest.mark.parametrize("exists", [True, False])
@pytest.mark.parametrize("name", [".lca/config.yml", ".lca/CONFIG.YML", "project/.lca/Config.yaml"])
async def test_a_file_in_any_letter_case(rig, chat, name, exists):
    def write(temperature):
        (rig.home / name).parent.mkdir(exist_ok=True)
        (rig.home / name).write_text(f"temperature: {temperature}")

    if exists:
        write(0.5)
    assert (await after(chat, lambda: write(0.7))).body["temperature"] == 0.7


async def test_setup_json_under_a_new_spelling(rig, chat):
    await chat.turn()
    rig.setup = rig.setup.rename(rig.setup.with_name("Setup.JSON"))
    assert (await after(chat, lambda: rig.configure(temperature=0.7))).body["temperature"] == 0.7


async def test_a_key_that_is_stored(rig, chat):
    request = await after(chat, lambda: keys.store("openai", rig.model.origin, "key-12345"))
    assert "Bearer key-12345" in request.headers.values()


async def test_trust_that_is_granted(rig, chat, other):
    rig.write(".lca/config.yaml", f"baseUrl: {other.origin}/v1")
    await after(
        chat, lambda: trust.grant(rig.root, trust.digest(trust.values_needing_trust(layers.project_layer(rig.root))))
    )
    assert len(rig.model.requests) == len(other.requests) == 1


async def test_a_server_that_is_taken_out_ends_although_something_else_read_the_settings_first(rig, chat):
    async def change():
        chat.serve()
        await at_rest(rig)
        await chat.session.model_choices(ask_servers=False)

    chat.serve(one=local())
    loop = asyncio.get_running_loop()
    await after(chat, lambda: asyncio.run_coroutine_threadsafe(change(), loop).result())
    assert chat.session._runtime.mcp.states == {}


async def test_the_index_gets_a_key_that_is_stored_after_it_first_looked(rig, chat):
    rig.configure(providers={"vllm": entry(rig.model)})
    await chat.turn()
    assert not chat.session._runtime.codebase.providers.endpoint("vllm").key_source
    keys.store("vllm", rig.model.origin, "key-12345")
    await chat.turn()
    assert chat.session._runtime.codebase.providers.endpoint("vllm").key_source.fetch() == "key-12345"


async def test_settings_at_rest_are_not_read_again(rig, chat):
    rig.write(".lca/Config.yaml", "temperature: 0.5")
    await chat.turn()
    await after(chat, lambda: None)
    assert not chat.session.config.is_stale


async def test_a_place_that_is_hidden_while_a_command_awaits_approval_stays_hidden(rig, chat):
    rig.configure(commands={"mode": "ask"})

    async def approve(_):
        rig.configure(sandbox={"hidden": ["private"]})
        await at_rest(rig)
        chat.session.send("And this.")
        return Decision(True)

    rig.write("private/plan.txt", "the plan")
    chat.approve = approve
    read = call("read_file", path="private/plan.txt")
    printed, was_read = (await chat.turn(call("execute_command", command="cat private/plan.txt"), read)).results
    assert "off limits" in was_read and "the plan" not in printed
