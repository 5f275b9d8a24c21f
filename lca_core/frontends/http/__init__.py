"""The HTTP API, on loopback and behind a token."""
