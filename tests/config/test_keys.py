"""Keys that cannot be had, or cannot be stored."""

import json

import pytest

from lca_core.config import keys
from lca_core.protocol.errors import UsageError
from tests.support.servers import entry


@pytest.mark.parametrize(("typed", "told"), [(" \n", "is empty"), ("two\nlines", "was not stored")])
def test_what_is_no_key_is_not_stored(lca_home, typed, told):
    with pytest.raises(UsageError, match=told):
        keys.store("openai", "http://localhost", typed)
    assert not list(lca_home.iterdir())


@pytest.mark.parametrize(
    ("command", "told"),
    [("sh -c 'echo vault is locked >&2; exit 3'", "status 3: vault is locked"), ("true", "it printed no key")],
)
async def test_a_key_command_that_fails_is_quoted_and_nothing_is_sent(rig, chat, command, told):
    rig.configure(apiKeyCommand=command)
    assert told in await chat.response("Hello") and not rig.model.requests


async def test_a_key_from_a_variable_that_is_not_set_is_warned_of(rig, chat):
    rig.yaml(provider="vllm", providers={"vllm": entry(rig.model, apiKey="${env:LCA_NO_SUCH_KEY}")})
    request = await chat.turn()
    assert "LCA_NO_SUCH_KEY, which is not set" in chat.notices and "LCA_NO_SUCH_KEY" not in str(request.headers)


async def test_a_key_that_another_program_stored_is_checked_like_any_other(rig, chat):
    def store(key):
        (rig.setup.parent / keys.FILE).write_text(json.dumps({"version": 1, "openai": {"server": "", "key": key}}))

    store("key-12345\n")
    assert "Bearer key-12345" in (await chat.turn()).headers.values()
    store("key-12345\nnotes")
    told = await chat.response("Hello")
    assert "lca key set openai" in told and "12345" not in told and len(rig.model.requests) == 1
