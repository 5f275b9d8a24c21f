"""What is read from a server's refusal, and when it is tried again. The messages follow real servers'."""

import asyncio
import time
from email.utils import formatdate

import pytest

from lca_core.config.endpoint import Endpoint
from lca_core.config.presets import COMPATIBLE
from lca_core.llm import error_body, failures, overflow
from lca_core.llm.retries import CircuitBreaker, RetryBudget, count_down

ENDPOINT = Endpoint("box", COMPATIBLE, "http://tools-not-supported:8192/v1", "m")


def refusal(words, status=400, **headers):
    return failures.refused(
        ENDPOINT, status, error_body.parse(words), {k.replace("_", "-"): v for k, v in headers.items()}
    )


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
        ("Input is too long: the limit of 5120 characters is exceeded", 0),
        ("`inputs` tokens + `max_new_tokens` must be <= 6000. Given: 9000", 6000),
        ("Your request exceeded model token limit: 6000", 6000),
        ("prompt token count of 9000 exceeds the limit of 6000", 6000),
        ("Range of input length should be [1, 6000]", 6000),
        ("Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)", 7424),
        ("The number of tokens to keep is greater than the context length (n_keep: 26166>= n_ctx: 8192).", 8192),
        ("Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32768),
    ],
)
def test_an_overflow_gives_the_window(words, window):
    assert overflow.is_overflow(refusal(words))
    assert overflow.stated_window(refusal(words)) == window


def test_an_overflow_is_known_by_its_code_and_gives_its_figures():
    fields = {"message": "Too much.", "type": "exceed_context_size_error", "n_prompt_tokens": 12033, "n_ctx": 2048}
    error = refusal({"error": fields})
    assert overflow.is_overflow(error)
    assert (overflow.stated_window(error), overflow.stated_prompt_tokens(error)) == (2048, 12033)


def test_the_models_own_words_are_no_overflow():
    assert not overflow.is_overflow(refusal("error parsing tool call: raw='the context length is 100', err=x", 500))


def gemini_limit(*details):
    words = "You exceeded your current quota, please check your plan and billing details."
    return refusal(
        [{"error": {"code": 429, "message": words, "status": "RESOURCE_EXHAUSTED", "details": list(details)}}], 429
    )


def test_geminis_limit_for_a_minute_is_waited_out_and_that_for_a_day_is_not():
    wait = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "21s"}
    minute = {"violations": [{"quotaId": "GenerateRequestsPerMinutePerProjectPerModel-FreeTier"}]}
    day = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}
    assert 21 < RetryBudget().take_delay(gemini_limit(minute, wait), 1, has_fallback=False) < 22
    assert RetryBudget().take_delay(gemini_limit(minute, {"retryDelay": "0s"}), 1, has_fallback=False) < 1
    assert RetryBudget().take_delay(gemini_limit(day, wait), 1, has_fallback=False) is None


@pytest.mark.parametrize(
    ("words", "seconds"),
    [
        ("Please retry in 2.5s.", 2.5),
        ("Please try again in 350ms.", 0.35),
        ("Please try again in 1m12.5s. Visit the billing page.", 72.5),
        ("Please retry after 26 seconds.", 26),
        ("Try again in a while.", 0),
    ],
)
def test_a_wait_in_the_message_counts(words, seconds):
    assert refusal(words, 429).retry_after == pytest.approx(seconds)


@pytest.mark.parametrize(
    "raw", [{"error": {"message": "No zq-7.", "param": "a"}}, '{"error": {"message": "No zq-7.", "param": "a"}}']
)
def test_the_error_behind_a_routers_is_read(raw):
    outer = {"message": "Provider returned error", "code": 400, "metadata": {"raw": raw, "provider_name": "Azure"}}
    body = refusal({"error": outer}).body
    assert (body.message, body.param, body.status) == ("Provider returned error (Azure): No zq-7.", "a", 400)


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
