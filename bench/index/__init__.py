"""How well and how fast the codebase index searches. `scripts/bench index --help` tells how to run it."""
