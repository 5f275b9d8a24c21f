"""The codebase index, as a chat or a front end uses it. The work is done in engine/, by a process of its own."""
