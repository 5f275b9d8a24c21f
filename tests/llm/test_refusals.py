"""What is learned from a server's error. The messages follow real servers'."""

from dataclasses import replace

import pytest

from lca_core.llm import error_body, failures, refusals
from lca_core.llm.quirks import DESCRIPTIONS, ModelQuirks, Quirk
from lca_core.llm.request import ChatRequest
from tests.support.replies import ENDPOINT

REQUEST = ChatRequest(ENDPOINT, "", [], max_tokens=32_000, temperature=0.2, effort="minimal")


def learned(words, status=400, request=REQUEST, **fields):
    error = failures.refused(request.endpoint, status, error_body.parse({"error": {"message": words, **fields}}), {})
    return next(refusals.explanations(error, request), None)


@pytest.mark.parametrize(
    ("words", "status", "quirk"),
    [
        ("Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens'.", 400, "max_tokens"),
        ("Unsupported parameter: 'temperature' is not supported with this model.", 400, "temperature"),
        ("`temperature` is deprecated for this model.", 400, "temperature"),
        ("Unrecognized request argument supplied: stream_options", 400, "stream_options"),
        ("Unrecognized request argument supplied: reasoning_effort", 400, "reasoning_effort"),
        ('"tiny" does not support thinking', 400, "reasoning_effort"),
        ("registry.ollama.ai/library/tiny:latest does not support tools", 400, "tools"),
        ('"auto" tool choice requires --enable-auto-tool-choice', 400, "tools"),
        ("No endpoints found that support tool use.", 404, "tools"),
        ("Function calling is not enabled for models/gemma-3", 400, "tools"),
        ("tools param requires --jinja flag", 500, "tools"),
        ("image input is not supported - hint: you may need to provide the mmproj", 500, "images"),
        ("Invalid content type. image_url is only supported by certain models.", 400, "images"),
        ("No endpoints found that support image input", 404, "images"),
        ("Jinja Exception: System role not supported", 500, "system"),
        ("Unexpected role 'user' after role 'tool'", 400, "user"),
        ("property 'reasoning_content' is unsupported", 400, "echo"),
        ("The `reasoning_content` in the thinking mode must be passed back to the API.", 400, "all_reasoning"),
        ("thinking is enabled but reasoning_content is missing in assistant tool call message", 400, "all_reasoning"),
        ("Function call is missing a thought_signature in functionCall parts.", 400, "thought_signature"),
        ("Tool call id was toolu_01A but must be a-z, A-Z, 0-9, with a length of 9.", 400, "short_call_ids"),
        ("Invalid 'messages[2].tool_calls[0].id': string too long.", 400, "long_call_ids"),
        ("This model doesn't support tool use in streaming mode.", 400, "stream"),
        ("Your organization must be verified to stream this model.", 400, "stream"),
        ("Your organization must be verified to generate reasoning summaries.", 400, "summary"),
        ("thinking.adaptive.display: Extra inputs are not permitted", 400, "summary"),
        ("Encrypted content is not supported with this model.", 400, "include"),
        ("adaptive thinking is not supported on this model", 400, "adaptive"),
        ("Function tools with reasoning_effort are not supported. Please use /v1/responses instead.", 400, "responses"),
        ("This model is only supported in v1/responses and not in v1/chat/completions.", 404, "responses"),
        ("This is not a chat model and thus not supported in the v1/chat/completions endpoint.", 404, "responses"),
        ("The chatCompletion operation does not work with the specified model, gpt-5-codex.", 400, "responses"),
    ],
)
def test_a_refused_feature(words, status, quirk):
    assert learned(words, status) == ModelQuirks(frozenset([Quirk(quirk)]))


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        ("max_tokens: 32000 > 8192, which is the maximum number of output tokens for claude-3-5-20241022", 8192),
        ("max_tokens is too large: 32000. This model supports at most 16384 completion tokens", 16384),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        ("The maximum tokens you requested exceeds the model limit of 10000.", 10000),
    ],
)
def test_a_stated_output_limit(words, limit):
    assert learned(words) == ModelQuirks(max_output=limit)


@pytest.mark.parametrize(
    ("effort", "words", "instead"),
    [
        ("minimal", "Unsupported value: 'minimal' for 'reasoning_effort'. Take 'low' or 'high'.", "low"),
        ("max", "This model does not support effort level 'max'. Supported levels: high, low, medium.", "high"),
        ("low", "reasoning_effort low is not supported for this model, supported values: ['high', 'none']", "high"),
        ("off", '"thinking.type.disabled" is not supported for this model.', "low"),
        ("off", "Reasoning is mandatory for this endpoint and cannot be disabled.", "low"),
        ("medium", "Invalid reasoning effort.", "auto"),
    ],
)
def test_a_refused_effort_gives_way_to_the_nearest(effort, words, instead):
    assert learned(words, request=replace(REQUEST, effort=effort)) == ModelQuirks(efforts={effort: instead})


def test_a_refused_temperature_says_nothing_of_other_values():
    words = "Unsupported value: 'temperature' does not support 0.2 with this model."
    assert learned(words) == ModelQuirks(temperatures=frozenset([0.2]))


def test_the_parameter_and_the_code_decide_before_the_words():
    words = "It cannot be used with temperature, and tools are not supported with it."
    assert learned(words, param="reasoning_effort", code="unsupported_value") == ModelQuirks(efforts={"minimal": "low"})
    assert learned("No.", param="temperature", code="unsupported_parameter").flags == {Quirk.NO_TEMPERATURE}
    assert learned("No.", param="stream_options", code="unknown_parameter").flags == {Quirk.NO_STREAM_OPTIONS}
    assert learned(words, param="seed") is None
    assert learned("It wrote: this model does not support tools", code="tool_use_failed") is None
    assert learned("Unsupported parameter: minimal", param="reasoning.effort", code="unsupported_value").efforts


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("the template is broken", 400),
        ("bad temperature key", 401),
        ("Invalid 'tools[3]': format is not supported", 400),
        ('error parsing tool call: raw=\'{"content": "Not allowed"\', err=unexpected end of JSON input', 500),
        ("error parsing tool call: raw='this model does not support tools", 500),
        ("Failed to parse input at pos 7: image input is not supported, roles must alternate", 500),
        ("XML syntax error in tool call: the temperature is not allowed", 500),
        ("[{'type': 'missing', 'msg': 'Field required', 'input': {'temperature': 0.2, 'stream_options': {}}}]", 400),
        ("messages.1.content.0: Invalid `signature` in `thinking` block", 400),
        ("You uploaded an unsupported image. Please make sure it has one of these formats: png.", 400),
        ("Animated images are not supported.", 400),
        ("Item 'rs_1' of type 'reasoning' was provided without its required following item.", 400),
        ("This model does not support image format image/bmp", 400),
        ("Invalid 'image_url': the image is too large, which is not allowed", 400),
    ],
)
def test_other_errors_teach_nothing(words, status):
    assert learned(words, status) is None


def test_efforts_that_replace_each_other_end_in_none():
    assert ModelQuirks(efforts={"minimal": "low", "low": "high"}).effort_for("minimal") == "high"
    assert ModelQuirks(efforts={"low": "high", "high": "low"}).effort_for("low") == "auto"


def test_every_quirk_can_be_told_to_the_user():
    assert DESCRIPTIONS.keys() == set(Quirk)
