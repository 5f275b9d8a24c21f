"""Which variables a command gets, and what the model is told of the others."""

import pytest

from lca_core.config.schema import Settings
from lca_core.environment.sandbox.withholding import passed_variables

GENERATED = "q8Zr2LxV0mK7pWd4Tn9Bc3Hy"
TOKEN = "ghp_" + "a1B2" * 9


def passed(variables, confined=True, **settings):
    return passed_variables(variables, Settings.model_validate(settings), confined)


def server(**tables):
    return {"mcpServers": {"s": {"command": "server", **tables}}}


def test_settings_that_only_resemble_a_secret_are_passed(tmp_path):
    variables = {
        "TOKENIZERS_PARALLELISM": "false",
        "KEYTIMEOUT": "1",
        "PWD": "/src/app",
        "PROJECT_PWD": str(tmp_path),
        "GIT_AUTHOR_NAME": "Ann",
        "MAX_TOKENS": "4096",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        "npm_config_always_auth": "true",
        "API_KEY": "",
        "TEMP": "0.7",
        "DATABASE_URL": f"postgres://app:{GENERATED}@localhost/app",
    }
    assert passed(variables) == variables


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("APP_SECRET_KEY", "dev"),
        ("PGPASSWORD", "1234"),
        ("GH", TOKEN),
        ("ACCOUNT", f'{{"site": "https://example.test", "login": "{TOKEN}"}}'),
        ("SSH_AUTH_SOCK", "/run/agent"),
        ("TMP", "/scratch"),
    ],
)
def test_a_secret_or_a_closed_socket_is_withheld_unless_it_is_kept_or_nothing_is_confined(name, value):
    assert passed({name: value}) == {}
    assert passed({name: value}, sandbox={"keepEnv": [name]}) == {name: value}
    assert passed({name: value}, confined=False) == {name: value}


@pytest.mark.parametrize(
    ("settings", "value"),
    [
        (server(env={"DEBUG": "1"}), "1"),
        (server(env={"AWS_REGION": "us-east-1"}), "us-east-1"),
        (server(env={"REPOSITORY": "acme/widget-service"}), "/src/acme/widget-service"),
        (server(env={"POSTGRES_PASSWORD": "postgres"}), "postgres"),
        (server(headers={"Accept": "application/json"}), "application/json"),
        ({"apiKey": "lm-studio"}, "lm-studio"),
        ({"apiKey": "1234"}, "1234"),
    ],
)
@pytest.mark.parametrize("confined", [True, False])
def test_a_plain_value_in_the_settings_takes_no_variable_with_it(settings, value, confined):
    assert passed({"OTHER": value}, confined, **settings) == {"OTHER": value}


@pytest.mark.parametrize(
    ("settings", "name", "value"),
    [
        ({"apiKey": "hunter22"}, "OTHER", "hunter22"),
        ({"apiKey": GENERATED}, "OTHER", f"--login {GENERATED}"),
        ({"apiKey": "short"}, "MY_API_KEY", "short"),
        (server(env={"TOKEN": "mcp-private-value"}), "OTHER", "mcp-private-value"),
        (server(env={"INTEGRATION": GENERATED}), "OTHER", GENERATED),
        (server(headers={"Authorization": "Bearer mcp-private-value"}), "OTHER", "mcp-private-value"),
    ],
)
def test_a_configured_credential_is_withheld_even_without_a_sandbox(settings, name, value):
    assert passed({name: value}, confined=False, **settings) == {}


def test_git_starts_although_a_value_of_its_config_is_withheld(rig):
    rig.env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": f"X: {TOKEN}"}
    assert rig.tool("execute_command", command="git config http.extraHeader | wc -c").split()[0] == "1"


@pytest.mark.parametrize(
    "command",
    [
        "set -u; echo $APP_SECRET_KEY",
        'echo "key=${APP_SECRET_KEY}"',
        "printenv APP_SECRET_KEY",
        "sh silent.sh",
        "python3 -c 'import settings'",
        "python3 -c 'import fields'",
        "python3 -c 'import client'",
    ],
)
def test_the_model_is_told_the_name_of_a_variable_that_a_command_needs(rig, command):
    rig.env["APP_SECRET_KEY"] = "walrus"
    rig.write("silent.sh", 'echo "key=$APP_SECRET_KEY"')
    rig.write("settings.py", "import os\nos.environ['APP_SECRET_KEY']")
    rig.write("fields.py", "exit('app_secret_key: Field required')")
    rig.write("client.py", "exit('Unable to locate credentials')")
    note = rig.tool("execute_command", command=command).rpartition("[Exit status")[2]
    assert "APP_SECRET_KEY" in note
    assert "sandbox.keepEnv" in note
    assert "walrus" not in rig.model.requests[-1].text


@pytest.mark.parametrize("command", ["false", "cat silent.sh", "APP_SECRET_KEY=test true", "echo $APP_SECRET_KEY_FILE"])
def test_nothing_is_said_of_a_variable_that_is_not_needed(rig, command):
    rig.env["APP_SECRET_KEY"] = "walrus"
    rig.write("silent.sh", 'echo "key=$APP_SECRET_KEY"')
    assert "withheld" not in rig.tool("execute_command", command=command).lower()


def test_keep_env_is_not_offered_for_a_socket_that_stays_closed(rig):
    rig.env["SSH_AUTH_SOCK"] = "/run/agent"
    told = rig.tool("execute_command", command="echo $SSH_AUTH_SOCK")
    assert "SSH_AUTH_SOCK" in told
    assert "keepEnv" not in told
