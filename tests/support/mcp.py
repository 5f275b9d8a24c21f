"""Settings that start the small MCP server of tests/tools/mcp/server.py."""

import json
import sys
from pathlib import Path

SOURCE = (Path(__file__).parents[1] / "tools" / "mcp" / "server.py").read_text()


def local(entry=None, /, **quirks):
    return {"command": sys.executable, "args": ["-c", SOURCE, json.dumps(quirks)]} | (entry or {})
