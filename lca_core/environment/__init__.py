"""One agent's view of the project: its files, sandbox, checkpoints and variables."""
