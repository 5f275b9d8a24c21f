"""What a server wants back is stored and sent on, so it may not nest at will."""

import pytest

from lca_core.llm.formats import openai
from tests.fuzz.targets.replies import exchanged


@pytest.mark.parametrize("depth", [97, 900, 100_000])
def test_an_event_nests_at_most_100_levels(depth):
    def reply(depth):
        fields = b'"content": "a", "extra_content": ' + b"[" * depth + b"]" * depth
        return exchanged(openai, [b'data: {"choices": [{"delta": {%s}, "finish_reason": "stop"}]}\n\n' % fields])

    assert reply(96)[0] == "a"
    assert "nested deeper than 100 levels" in reply(depth)
