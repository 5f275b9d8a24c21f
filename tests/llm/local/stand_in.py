"""Plays llama-server. Files beside the model steer it: `crash` ends it at once, and `loading` keeps it loading."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


def option(name):
    return sys.argv[sys.argv.index(name) + 1]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        allowed = self.path == "/health" or self.headers["Authorization"] == f"Bearer {os.environ['LLAMA_API_KEY']}"
        self.send_response(503 if (folder / "loading").exists() else 200 if allowed else 401)
        self.end_headers()
        about = {"pid": os.getpid(), "argv": sys.argv, "variables": list(os.environ)}
        caps = {"chat_template_caps": {"supports_tools": not (folder / "toolless").exists()}}
        self.wfile.write(json.dumps(about | caps if allowed else {}).encode())

    def log_message(self, *_):
        pass


if "--help" in sys.argv:
    sys.stdout.write("--jinja, --no-jinja --offline --no-ui --no-slots --parallel N --cache-ram N")
    sys.exit()
folder = Path(option("--model")).parent
if (folder / "crash").exists():
    sys.exit("error loading model: unknown architecture")
HTTPServer((option("--host"), int(option("--port"))), Handler).serve_forever()
