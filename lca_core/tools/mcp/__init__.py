"""MCP servers: their tools, resources and prompts. Start at `hub.McpHub`."""
