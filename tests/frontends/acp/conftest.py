from contextlib import ExitStack

import pytest

from tests.support.acp import Client


@pytest.fixture
def connect(rig):
    """Starts an agent for a client with the given capabilities."""
    with ExitStack() as stack:

        def start(**capabilities):
            client = Client(rig, **capabilities)
            stack.callback(client.close)
            return client

        yield start


@pytest.fixture
def client(connect):
    """With a session open. It offers a terminal, and fails the test if that is used."""
    made = connect(terminal=True)
    made.new()
    return made
