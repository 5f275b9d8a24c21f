"""The agent. `loop.run_agent` turns a request into model calls and tool calls, with the parts in a `Runtime`."""
