"""A client of the HTTP API."""

import json
import re

import httpx


def client(rig, about):
    """`about` is what the server said of itself."""
    token = (rig.home / ".lca/server-token.txt").read_text().strip()
    address = re.search(r"http://127\.0\.0\.1:\d+", about)[0]
    return httpx.Client(base_url=address, headers={"Authorization": f"Bearer {token}"}, timeout=30, trust_env=False)


def events(response):
    return (json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: "))
