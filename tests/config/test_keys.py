"""Keys that cannot be had, or cannot be stored."""

import json

import pytest

from lca_core.config import keys
from lca_core.protocol.errors import UsageError
from tests.support.servers import entry


@pytest.mark.parametrize(("typed", "message"), [(" \n", "is empty"), ("two\nlines", "was not stored")])
def test_what_is_no_key_is_not_stored(lca_home, typed, message):
    with pytest.raises(UsageError, match=message):
        keys.store("openai", "http://localhost", typed)
    assert not list(lca_home.iterdir())


@pytest.mark.parametrize(
    ("command", "message"),
    [("sh -c 'echo vault is locked >&2; exit 3'", "status 3: vault is locked"), ("true", "it printed no key")],
)
async def test_a_key_command_that_fails_is_quoted_and_nothing_is_sent(rig, chat, command, message):
    rig.configure(apiKeyCommand=command)
    assert message in await chat.response("Hello")
    assert not rig.model.requests


async def test_a_key_from_a_variable_that_is_not_set_is_warned_of(rig, chat):
    rig.yaml(provider="vllm", providers={"vllm": entry(rig.model, apiKey="${env:LCA_NO_SUCH_KEY}")})
    request = await chat.turn()
    assert "LCA_NO_SUCH_KEY, which is not set" in chat.notices
    assert "LCA_NO_SUCH_KEY" not in str(request.headers)


async def test_a_key_that_another_program_stored_is_checked_like_any_other(rig, chat):
    def store(key):
        (rig.setup.parent / keys.FILE).write_text(json.dumps({"version": 1, "openai": {"server": "", "key": key}}))

    store("key-12345\n")
    assert "Bearer key-12345" in (await chat.turn()).headers.values()
    store("key-12345\nnotes")
    response = await chat.response("Hello")
    assert "lca key set openai" in response
    assert "12345" not in response
    assert len(rig.model.requests) == 1
