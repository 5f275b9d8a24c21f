"""Work of several steps, on one runner over the agent's own loop, approvals, sandbox and checkpoints."""
