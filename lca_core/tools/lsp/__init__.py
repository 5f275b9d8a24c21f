"""The tools that work through the editor's language servers."""
