"""What is read from a server's refusal, and when it is tried again. The messages follow real servers'."""

import asyncio
import time
from email.utils import formatdate

import pytest

from lca_core.config.endpoint import Endpoint
from lca_core.config.presets import COMPATIBLE
from lca_core.llm import failures, quirks
from lca_core.llm.quirks import ModelQuirks
from lca_core.llm.retries import CircuitBreaker, RetryBudget, count_down

ENDPOINT = Endpoint("box", COMPATIBLE, "http://tools-not-supported:8192/v1", "m")
BODY = dict.fromkeys(("messages", "tools", "temperature", "stream", "stream_options", "reasoning_effort"))
BODY["max_tokens"] = 32000


def refusal(words, status=400, **headers):
    return failures.refused(ENDPOINT, status, words, {k.replace("_", "-"): v for k, v in headers.items()})


@pytest.mark.parametrize(
    ("words", "window"),
    [
        ("request (12033 tokens) exceeds the available context size (2048 tokens), try increasing it", 2048),
        ("This model's maximum context length is 6048 tokens. However, you requested 6616 tokens", 6048),
        ("prompt is too long: 208310 tokens > 200000 maximum", 200000),
        ("input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000, decrease", 200000),
        ("when context the overflows. However, the model is loaded with context length of only 7866 tokens", 7866),
        ("The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).", 1048575),
        ("'max_tokens' is too large: 4096. This model's maximum context length is 4,096 tokens", 4096),
        ("the input length exceeds the context length", 0),
        ("`inputs` tokens + `max_new_tokens` must be <= 6000. Given: 9000", 6000),
        ("Your request exceeded model token limit: 6000", 6000),
        ("prompt token count of 9000 exceeds the limit of 6000", 6000),
        ("Range of input length should be [1, 6000]", 6000),
    ],
)
def test_an_overflow_gives_the_window(words, window):
    assert quirks.is_overflow(refusal(words)) and quirks.stated_window(refusal(words)) == window


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.", "max_tokens"),
        ("Unsupported value: 'temperature' does not support 0.2 with this model.", "temperature"),
        ("Unrecognized request argument supplied: stream_options", "stream_options"),
        ('"tiny" does not support thinking', "reasoning_effort"),
        ("registry.ollama.ai/library/tiny:latest does not support tools", "tools"),
        ('"auto" tool choice requires --enable-auto-tool-choice', "tools"),
        ("tools param requires --jinja flag", "tools"),
        ("image input is not supported - hint: you may need to provide the mmproj", "images"),
        ("System role not supported", "system"),
        ("Unexpected role 'user' after role 'tool'", "user"),
        ("property 'reasoning_content' is unsupported", "echo"),
        ("Your organization must be verified to stream this model.", "stream"),
        (
            "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for claude-3-5-20241022",
            8192,
        ),
        ("max_tokens is too large: 32000. This model supports at most 16384 completion tokens", 16384),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
    ],
)
def test_a_refusal_is_adapted_to_once(words, expected):
    better = quirks.learn_from_error(ModelQuirks(), refusal(words), BODY)
    assert better == (
        ModelQuirks(max_output=expected) if isinstance(expected, int) else ModelQuirks(frozenset([expected]))
    )
    if isinstance(expected, str):
        assert quirks.learn_from_error(better, refusal(words), {"messages": []}) is None


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("the template is broken", 400),
        ("bad temperature key", 401),
        ("Invalid 'tools[3]': format is not supported", 400),
    ],
)
def test_other_errors_change_nothing(words, status):
    assert quirks.learn_from_error(ModelQuirks(), refusal(words, status), BODY) is None
    assert not quirks.is_overflow(refusal(words, status))


def test_retry_after_in_each_form():
    assert (
        refusal("", 429, retry_after="7").retry_after == 7
        and refusal("", 429, retry_after_ms="1500").retry_after == 1.5
    )
    assert 50 < refusal("", 429, retry_after=formatdate(time.time() + 60, usegmt=True)).retry_after <= 60
    assert refusal("", 429, retry_after="soon").retry_after == refusal("", 429, retry_after="-3").retry_after == 0


def test_delays_grow_with_jitter_and_end():
    budget, busy = RetryBudget(), refusal("overloaded", 503)
    *delays, last = (budget.take_delay(busy, failures, has_fallback=False) for failures in range(1, 6))
    assert last is None and all(2**n / 4 <= delay <= 2**n / 2 for n, delay in enumerate(delays))
    assert len({RetryBudget().take_delay(busy, 1, has_fallback=False) for _ in range(5)}) > 1


def test_one_budget_bounds_all_requests():
    budget = RetryBudget()
    assert sum(budget.take_delay(refusal("", 500), 1, has_fallback=False) is not None for _ in range(50)) == 12
    assert RetryBudget().take_delay(refusal("", 429, retry_after="3600"), 1, has_fallback=False) is None
    assert RetryBudget().take_delay(refusal("check your plan and billing details", 429), 1, has_fallback=False) is None


@pytest.mark.parametrize("seconds", [0.3, 1.0, 2.3])
async def test_a_countdown_takes_its_time_and_ends(seconds, monkeypatch):
    slept, shown = [], []

    async def sleep(length):
        slept.append(length)

    monkeypatch.setattr(asyncio, "sleep", sleep)
    await count_down("Again", seconds, lambda event: shown.append(event.seconds))
    assert sum(slept) == pytest.approx(seconds) and shown == list(range(len(slept), 0, -1))


def test_a_failing_server_rests_longer_each_time():
    now = [0]
    breaker = CircuitBreaker(lambda: now[0])
    for rest in (30, 60, 120):
        breaker.record_failure("a")
        now[0] += rest - 1
        assert breaker.is_open("a") and not breaker.is_open("b")
        now[0] += 1
        assert not breaker.is_open("a")
    breaker.reset("a")
    breaker.record_failure("a")
    now[0] += 30
    assert not breaker.is_open("a")
