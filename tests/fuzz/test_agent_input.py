"""Large, deep or oddly saved input to the agent and its settings."""

import json
import os

import pytest

from lca_core.agent import code_blocks
from lca_core.agent.guided import splicing, wording
from lca_core.agent.repetition import RepetitionDetector
from lca_core.config import layers, report
from lca_core.config.endpoint import all_credentials
from lca_core.protocol.errors import SettingsError
from lca_core.protocol.messages import ToolCall

REPEATED_PIECES = [
    ("```py\nx\n", lambda text: code_blocks.extract_file_text(text, "a.py", "")),
    ("```md\nx\n", lambda text: code_blocks.extract_file_text(text, "a.md", "")),
    ("31415926", lambda text: RepetitionDetector().add(ToolCall("a", "execute_command", {}), text)),
    ("abcdefgh", lambda text: wording.find_target_definition(text, "")),
]
"""Each is a piece to repeat, and the work to do on the result. `scripts/bench scaling` times them."""


@pytest.mark.parametrize(("piece", "work"), REPEATED_PIECES)
def test_a_repeated_piece_is_handled(piece, work):
    work(piece * 50)


def test_code_that_overflows_the_parser_is_not_valid():
    assert splicing.find_problem("a.py", "a = 1", "a = " + "-" * 100_000 + "1", True).startswith("It is not valid")


def test_a_deep_plan_is_a_correction(rig):
    assert "nested deeper than 32 levels" in rig.tool("update_plan", steps='{"a":' * 2000)


@pytest.mark.parametrize("within", [lambda keys: keys, lambda keys: {"providers": keys}])
def test_the_keys_of_a_settings_file_are_limited(within, scratch, lca_home):
    (lca_home / "setup.json").write_text(json.dumps(within({f"k{n}": {} for n in range(1001)})))
    with pytest.raises(SettingsError, match="more than 1,000 keys"):
        layers.load(scratch, variables=os.environ)


def test_the_variables_of_a_server_are_secret_in_any_letter_case(scratch, lca_home):
    (lca_home / "setup.json").write_text('{"mcpServers": {"a": {"Command": "b", "Env": {"C": "private-1"}}}}')
    loaded = layers.load(scratch, variables=os.environ)
    assert "private-1" in all_credentials(loaded.settings, {}) and "private-1" not in json.dumps(
        report.effective_settings(loaded)
    )


def test_the_memory_file_as_notepad_saves_it(rig):
    rig.write("Agents.md", "# Notes\r\nUse the café style.\r\n".encode("utf-16"))
    rig.turn()
    assert json.dumps("# Notes\nUse the café style.")[1:-1] in json.dumps(rig.model.requests[-1].body)
