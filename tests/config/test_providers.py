"""Which server, model and key the settings result in."""

import json
import os

import pytest

from lca_core.config import layers, report
from lca_core.llm import catalogue
from lca_core.llm.formats import load_format
from lca_core.llm.model_info import ModelInfo
from lca_core.protocol.errors import NotConfiguredError, SettingsError

FLAT = {"baseUrl": "http://box:1/v1", "apiKey": "for-the-box", "model": "boxed"}


@pytest.fixture
def load(lca_home, tmp_path, monkeypatch):
    for name in ("ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "openai-variable")
    monkeypatch.setenv("GEMINI_API_KEY", "gemini-variable")

    def load(user="", setup=None, project=""):
        (lca_home / "config.yaml").write_text(user)
        (lca_home / "setup.json").write_text(json.dumps(setup or {}))
        (tmp_path / "project/.lca").mkdir(parents=True, exist_ok=True)
        (tmp_path / "project/.lca/config.yaml").write_text(project)
        return layers.load(tmp_path / "project", variables=os.environ)

    return load


OPENAI = "https://api.openai.com/v1"
OLLAMA = "http://localhost:11434/v1"
GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai"


@pytest.mark.parametrize(
    ("user", "setup", "url", "model", "key"),
    [
        ("", FLAT, "http://box:1/v1", "boxed", "for-the-box"),
        ("", {"baseUrl": "http://box:1/v1"}, "http://box:1/v1", "gpt-4o-mini", ""),
        ("provider: openai", FLAT, "http://box:1/v1", "boxed", "for-the-box"),
        ("providers: {openai: {model: g}}", FLAT, "http://box:1/v1", "boxed", "for-the-box"),
        ("provider: openai\nproviders: {openai: {model: g}}", FLAT, OPENAI, "g", "openai-variable"),
        ("provider: openai\nmodel: g", {}, OPENAI, "g", "openai-variable"),
        ("", {"baseUrl": OPENAI, "model": "g"}, OPENAI, "g", "openai-variable"),
        ("provider: Gemini", FLAT, GEMINI, "gemini-flash-latest", "gemini-variable"),
        ("provider: gemini\nmodel: g", FLAT, GEMINI, "g", "gemini-variable"),
        ("", FLAT | {"provider": "gemini"}, GEMINI, "gemini-flash-latest", "gemini-variable"),
        ("provider: ollama", FLAT, OLLAMA, "", ""),
        ("provider: ollama\nmodel: q", FLAT, OLLAMA, "q", ""),
        ("", FLAT | {"provider": "ollama"}, "http://box:1/v1", "boxed", "for-the-box"),
        ("provider: llama.cpp\nproviders:\n  Llama.CPP:", {}, "http://localhost:8080/v1", "", ""),
        ("providers.ollama.model: q", {}, OLLAMA, "q", ""),
        ("provider: x\nproviders: {x: {preset: openai, baseUrl: 'http://x/v1'}}", {}, "http://x/v1", "gpt-6.2-sol", ""),
    ],
)
def test_the_main_provider(load, user, setup, url, model, key):
    endpoint = load(user, setup).providers.endpoint()
    assert (endpoint.url, endpoint.model, endpoint.token) == (url, model, key)


AZURE = "https://mine.openai.azure.com"


@pytest.mark.parametrize(
    ("address", "api", "preset", "wire", "request_url"),
    [
        (OPENAI, "auto", "openai", "responses", f"{OPENAI}/responses"),
        (OPENAI, "Chat Completions", "openai", "openai", f"{OPENAI}/chat/completions"),
        (f"{OPENAI}/chat/completions", "auto", "openai", "openai", f"{OPENAI}/chat/completions"),
        (f"{OLLAMA}/responses", "auto", "openai-compatible", "responses", f"{OLLAMA}/responses"),
        (OLLAMA, "openai-responses", "openai-compatible", "responses", f"{OLLAMA}/responses"),
        (OLLAMA, "anthropic", "openai-compatible", "anthropic", f"{OLLAMA}/messages"),
        ("https://api.deepseek.com/v1", "auto", "deepseek", "openai", "https://api.deepseek.com/v1/chat/completions"),
        (f"{AZURE}/", "auto", "azure", "openai", f"{AZURE}/openai/v1/chat/completions"),
        (f"{AZURE}/openai/v1/", "responses", "azure", "responses", f"{AZURE}/openai/v1/responses"),
        (f"{AZURE}/api/projects/p", "auto", "azure", "openai", f"{AZURE}/api/projects/p/openai/v1/chat/completions"),
        (f"{AZURE}/anthropic/v1/messages", "auto", "azure", "anthropic", None),
        (f"{AZURE}/openai/responses?api-version=1", "auto", "azure", "responses", None),
        (f"{AZURE}/openai/deployments/d/chat/completions?api-version=1", "auto", "azure", "openai", None),
    ],
)
def test_an_address_as_it_is_pasted(load, address, api, preset, wire, request_url):
    user = f"provider: x\nproviders: {{x: {{baseUrl: '{address}', api: {api}, apiKeyCommand: pass}}}}"
    endpoint = load(user).providers.endpoint()
    assert (endpoint.preset.name, endpoint.wire) == (preset, wire)
    assert endpoint.url_for(load_format(wire).chat_path) == (request_url or address)


@pytest.mark.parametrize("name", ["openrouter", "deepseek", "mistral", "xAI"])
def test_a_clouds_name_and_its_variable_are_enough(load, monkeypatch, name):
    monkeypatch.setenv(f"{name.upper()}_API_KEY", "its-own")
    endpoint = load(f"provider: {name}", FLAT).providers.endpoint()
    assert (endpoint.token, endpoint.is_local) == ("its-own", False)
    assert catalogue.look_up(endpoint, ModelInfo(endpoint.model)).priced_as


def test_a_local_server_that_has_a_clouds_name_does_not_become_that_cloud(load):
    setup = FLAT | {"provider": "deepseek", "providers": {"deepseek": {"apiKey": "k"}}}
    with pytest.raises(SettingsError, match="unclear whether deepseek"):
        load("", setup).providers.endpoint()
    setup["providers"]["deepseek"]["preset"] = "openai-compatible"
    assert load("", setup).providers.endpoint().url == FLAT["baseUrl"]


@pytest.mark.parametrize(
    ("user", "setup", "project"),
    [
        ("", {"provider": "openai", "model": "gpt-4o", "apiKey": "k"}, ""),
        ("providers: {gemini: {model: g}}", {}, ""),
        ("", {}, "provider: openai"),
        ("", {}, "providers: {openai: {model: g}}"),
    ],
)
def test_no_cloud_is_used_until_the_user_chooses_it(load, user, setup, project):
    with pytest.raises(NotConfiguredError):
        load(user, setup, project).providers.endpoint()


def test_a_flat_key_goes_to_no_other_provider(load):
    providers = load("providers: {vllm: {model: v}}", FLAT | {"apiKeyCommand": "echo k"}).providers
    assert providers.names == ["openai-compatible", "vllm"]
    assert (providers.endpoint("vllm").token, providers.endpoint("vllm").key_source) == ("", None)


@pytest.mark.parametrize(
    ("user", "setup", "model"),
    [
        ("anthropicModel: flat", {"providers": {"claude": {"model": "own"}}}, "flat"),
        ("anthropicModel: flat\nproviders.claude.model: own", {}, "own"),
        ("providers.claude.model: own", {"anthropicModel": "flat"}, "own"),
        ("", {"providers": {"claude": {"model": "own"}}}, "own"),
        ("", {}, "variable"),
    ],
)
def test_a_flat_key_wins_over_the_providers_own_only_from_a_higher_layer(load, monkeypatch, user, setup, model):
    monkeypatch.setenv("ANTHROPIC_MODEL", "variable")
    assert load(user, setup | {"anthropicApiKey": "k"}).providers.endpoint("claude").model == model


def test_a_wrong_variable_matters_only_to_its_provider(load, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "no address")
    providers = load("", FLAT).providers
    assert providers.endpoint().url == FLAT["baseUrl"]
    with pytest.raises(SettingsError, match="ANTHROPIC_BASE_URL is wrong"):
        providers.endpoint("claude")


def test_a_project_may_change_the_model(load):
    loaded = load("provider: ollama\nproviders: {ollama: {model: a}}", {}, "model: b")
    assert loaded.providers.endpoint().model == "b"
    assert not loaded.warnings
    assert load("provider: ollama\nmodel: a", {}, "model: gpt-oss:120b-cloud").providers.endpoint().model == "a"


def test_extra_body_keeps_its_types_and_headers_are_masked(load):
    body = "extraBody: {top_k: 20, min_p: 0.05, tag: '7', kwargs: {think: false}, stop: [1, a], temperature: null}"
    loaded = load(f"providers:\n  vllm:\n    {body}\n    headers: {{X-Token: hush-1234}}")
    expected = {"top_k": 20, "min_p": 0.05, "tag": "7", "kwargs": {"think": False}, "stop": [1, "a"]}
    assert loaded.providers.endpoint().options.extra_body == expected | {"temperature": None}
    output = "\n".join(report.format_effective_settings(loaded))
    assert "providers.vllm.headers" in output
    assert "hush" not in output


@pytest.mark.parametrize(
    ("user", "words"),
    [
        ("\nprovider: olama", "line 2.*did you mean ollama"),
        ("fallback:\n  providers: [nope]", 'line 2.*"fallback.providers".*no provider "nope"'),
        ("routing: {rules: [{provider: ollama}]}", 'needs "match"'),
        ("routing: {coding: {provder: ollama}}", 'takes no "provder"'),
        ("providers: [ollama]", "should be a mapping"),
        ("providers:\n  vllm:\n    contextWindow: big", 'line 3.*"providers.vllm.contextWindow"'),
        ("providers: {x: {preset: zzz}}", 'no preset "zzz"'),
        ("providers: {gemini: {apiKey: literal}}", "lca key set gemini"),
        ("provider: gemini\napiKey: literal", "lca key set gemini"),
        ("reasoningEffort: lots", "reasoningEffort"),
    ],
)
def test_a_mistake_is_named(load, user, words):
    with pytest.raises(SettingsError, match=words):
        load(user)


def test_a_misspelt_key_of_a_provider_gets_a_suggestion(load):
    (warning,) = load("providers: {vllm: {modle: x}}").warnings
    assert 'did you mean "providers.vllm.model"' in warning
