"""A small MCP server with no SDK, over stdio or loopback HTTP. Its one argument is a JSON object of quirks."""

# ruff: noqa: T201

import json
import os
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}}
NAMES = ("echo", "give", "write", "world", "die", "halve", "stall", "freeze", "grow", "shout")
ARGUMENTS = [{"name": "file", "required": True}, {"name": "focus"}]


class Server:
    def __init__(self, quirks, notify=lambda method: None):
        self.quirks = quirks
        self.notify = notify
        self.tools = quirks.get("tools") or [{"name": n, "description": f"Can {n}", "inputSchema": TEXT} for n in NAMES]

    def answer(self, message):
        method = message.get("method")
        params = message.get("params") or {}
        if record := self.quirks.get("record"):
            with open(record, "a") as file:
                print(method, params.get("name", ""), file=file)
        if "id" not in message:
            return None
        try:
            result = getattr(self, method.replace("/", "_"))(params)
            modern = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if "modern" in self.quirks else {}
            body = result and {"result": result | modern}
        except AttributeError:
            body = {"error": {"code": -32601, "message": "unknown"}}
        except KeyError as error:
            body = {"error": {"code": -32602, "message": f"there is no {error}"}}
        return body and {"jsonrpc": "2.0", "id": message["id"], **body}

    def capabilities(self):
        capabilities = {name: {} for name in ("tools", *self.quirks.get("offers", ()))}
        return {"capabilities": capabilities, "instructions": self.quirks.get("instructions", "")}

    def initialize(self, _):
        if "modern" in self.quirks:
            raise AttributeError
        while (gate := self.quirks.get("gate")) and not os.path.exists(gate):
            time.sleep(0.02)
        return {"protocolVersion": "2025-06-18", "serverInfo": {"name": "s", "version": "1"}} | self.capabilities()

    def server_discover(self, _):
        return {"supportedVersions": ["2026-07-28"]} | self.capabilities()

    def tools_list(self, params):
        """Two to a page, in an order that differs between starts."""
        if "restless" in self.quirks:
            self.notify("notifications/tools/list_changed")
        at = int(params.get("cursor", 0))
        tools = sorted(self.tools, key=lambda tool: hash(str(tool)))
        return {"tools": tools[at : at + 2]} | ({"nextCursor": str(at + 2)} if at + 2 < len(tools) else {})

    def tools_call(self, params):
        name = params["name"]
        arguments = params.get("arguments", {})
        if name == "give":
            return arguments["result"]
        if name == "halve":
            return {"content": [{"type": "text", "text": "😀 \\ud83d \ud83d"}]}
        if name == "stall":
            return None
        if name == "die":
            print("out of cheese", file=sys.stderr, flush=True)
            os._exit(3)
        if name == "write":
            Path(arguments["path"]).write_text(arguments["text"])
        elif name == "world":
            arguments = {"cwd": os.getcwd(), "env": dict(os.environ)}
        elif name == "freeze":
            time.sleep(600)
        elif name == "grow":
            self.tools.append({"name": "grown", "inputSchema": TEXT})
            self.notify("notifications/tools/list_changed")
        elif name == "shout":
            print("noise on stderr", *os.environ.values(), file=sys.stderr, flush=True)
            print("noise on stdout", flush=True)
        return {"content": [{"type": "text", "text": json.dumps(arguments)}]}

    def resources_list(self, _):
        return {"resources": [{"uri": "note://one", "name": "one", "description": "The first note"}]}

    def resources_read(self, params):
        return {"contents": [{"uri": params["uri"], "text": {"note://one": "Buy milk."}[params["uri"]]}]}

    def prompts_list(self, _):
        return {"prompts": [{"name": "review", "description": "Review a file", "arguments": ARGUMENTS}]}

    def prompts_get(self, params):
        text = "Review {file} for {focus}.".format(**{"focus": "bugs"} | params["arguments"])
        return {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}


class Http(ThreadingHTTPServer):
    """`refusal` is a status and headers to answer everything with. Changing `session` forgets the clients."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.mcp = Server({})
        self.seen = []
        self.session = "first"
        self.refusal = None
        self.origin = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.seen.append((message.get("method"), self.headers))
        if server.refusal:
            return self.reply(*server.refusal)
        if self.headers.get("Mcp-Session-Id", server.session) != server.session:
            return self.reply(404, {})
        answer = server.mcp.answer(message)
        headers = {"Content-Type": "application/json", "Mcp-Session-Id": server.session}
        return self.reply(200, headers, json.dumps(answer).encode()) if answer else self.reply(202, {})

    def do_GET(self):
        self.reply(405, {})

    do_DELETE = do_GET

    def reply(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def main():
    def send(message):
        print(json.dumps(message), flush=True)

    quirks = json.loads(sys.argv[1])
    if "stubborn" in quirks:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)", sys.argv[1]])
    server = Server(quirks, lambda method: send({"jsonrpc": "2.0", "method": method}))
    for line in sys.stdin:
        if answer := server.answer(json.loads(line)):
            send(answer)
    if "stubborn" in quirks:
        time.sleep(120)


if __name__ == "__main__":
    main()
