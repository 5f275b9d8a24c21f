import pytest

from tests.tools.mcp.server import Http


@pytest.fixture
def http():
    server = Http()
    yield server
    server.close()
