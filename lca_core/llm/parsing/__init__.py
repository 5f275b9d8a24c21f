"""Parse a model's reply into text, reasoning and tool calls. Nothing here waits or does I/O."""
