"""Metrics and traces. They hold names and numbers, and never a prompt, code or the text of an error."""
