import pytest

from tests.mcp.server import Http


@pytest.fixture
def http():
    server = Http()
    yield server
    server.close()
