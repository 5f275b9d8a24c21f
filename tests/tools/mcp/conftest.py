import sys

import pytest

from tests.tools.mcp.server import Http

BROWSER = """\
#!{python}
import sys, urllib.request
print("noise from the browser")
with open({visited!r}, "a") as file:
    print(sys.argv[1], file=file)
urllib.request.build_opener(urllib.request.ProxyHandler({{}})).open(sys.argv[1])
"""


@pytest.fixture
def http():
    server = Http()
    yield server
    server.close()


@pytest.fixture
def sdk_server():
    """Starts servers that are built with the SDK."""
    from tests.tools.mcp.sdk_server import SdkServer

    started = []

    def start(*arguments, **options):
        started.append(SdkServer(*arguments, **options))
        return started[-1]

    yield start
    for server in started:
        server.close()


@pytest.fixture
def browser(rig, monkeypatch):
    """The user's browser, which follows redirects. Gives the file that lists the pages which it was asked to open."""
    visited = rig.outside / "visited"
    visited.touch()
    program = rig.outside / "browser"
    program.write_text(BROWSER.format(python=sys.executable, visited=str(visited)))
    program.chmod(0o755)
    rig.env["BROWSER"] = str(program)
    monkeypatch.setenv("BROWSER", str(program))
    return visited
