"""Finding a model on a server, testing it, and fitting requests to what it refuses."""

import pytest

from lca_core.frontends import server_checks
from lca_core.protocol.errors import UsageError
from tests.support.model_server import DONE, Raw, error, event, whole
from tests.support.servers import as_ollama, entry


@pytest.mark.parametrize(
    ("listing", "told"),
    [
        ({"data": None}, "lists no model to chat with"),
        ({"data": [{"id": "text-embedding-3-small"}]}, "lists no model to chat with"),
        ({"welcome": "to my site"}, "no openai reply"),
    ],
)
async def test_without_a_model_set_a_server_that_offers_none_is_named(rig, chat, listing, told):
    rig.yaml(provider="vllm", providers={"vllm": entry(rig.model, model="")})
    rig.model.routes["/v1/models"] = listing
    assert told in await chat.response("Hello") and not rig.model.requests


async def test_without_a_model_set_one_that_can_chat_is_taken(rig, chat):
    rig.yaml(provider="vllm", providers={"vllm": entry(rig.model, model="")})
    as_ollama(rig.model, embedder=("0.1B", "embedding"), coder=("8.0B", "completion tools"))
    assert (await chat.turn()).body["model"] == "coder:latest"


async def test_the_limit_goes_under_the_name_that_the_server_asks_for(rig, chat):
    request = await chat.turn(error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."))
    assert request.body["max_completion_tokens"] == rig.model.requests[0].body["max_tokens"]
    assert "max_tokens" not in request.body


async def test_a_refused_image_is_left_out_and_the_user_told(rig, chat):
    rig.write("a.png", b"\x89PNG\r\n\x1a\n")
    chat.session.attach_image("a.png")
    await chat.turn(error(400, "this model does not support image input"))
    assert ["data:image" in request.text for request in rig.model.requests] == [True, False]
    assert "takes no images" in chat.notices


async def test_a_refused_effort_is_left_out_and_the_user_told(rig, chat):
    rig.configure(reasoningEffort="high")
    await chat.turn(error(400, "Unsupported parameter: reasoning_effort"))
    assert ["reasoning_effort" in request.body for request in rig.model.requests] == [True, False]
    assert "takes no reasoningEffort" in chat.notices


@pytest.mark.parametrize(
    "reply",
    [whole([{"error": {"message": "no quota"}}], 400), Raw([event({"error": {"message": "no quota"}}), DONE])],
    ids=["in a list", "in the stream"],
)
async def test_the_servers_words_are_found(chat, reply):
    told = await chat.response("Hello", reply)
    assert "no quota" in told and "{" not in told


async def test_https_to_a_plain_server_is_explained(rig, chat):
    rig.configure(baseUrl=f"https://127.0.0.1:{rig.model.port}/v1")
    assert "http or https" in await chat.response("Hello")


async def test_only_a_model_that_ollama_has_is_enlarged(rig, chat):
    with pytest.raises(UsageError, match="is not Ollama"):
        await chat.session.enlarge_window(16384)
    shown = as_ollama(rig.model, another=("8.0B", "completion"))
    with pytest.raises(UsageError, match="Ollama has no model scripted"):
        await chat.session.enlarge_window(16384)
    assert list(shown) == ["another:latest"]


async def test_the_connection_test_warns_of_a_small_window_and_a_corrected_address(rig, chat):
    as_ollama(rig.model)
    rig.configure(baseUrl=rig.model.origin)
    chat.session.reload_settings()
    found = await server_checks.check_providers(chat.session.config.providers)
    warnings = str([finding for finding in found if "warn" in finding.values()])
    assert "4,096 tokens is too small" in warnings and f"{rig.model.origin}/v1" in warnings


async def test_an_error_inside_a_choice_fails_the_turn_in_the_servers_words(chat):
    failed = event({"choices": [{"delta": {}, "error": {"message": "the template is broken"}}]})
    assert "the template is broken" in await chat.response("Hello", Raw([failed, DONE]))


async def test_a_file_that_is_too_long_for_a_small_window_gets_the_warning_about_it(rig, chat):
    as_ollama(rig.model)
    rig.write("big.py", "x = 1\n" * 5_000)
    told = await chat.response("/write big.py change")
    assert "too long for this model" in told
    assert "a context of only 4,096 tokens" in told
