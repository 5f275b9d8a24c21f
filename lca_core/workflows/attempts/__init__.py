"""Several attempts at one request, each on a private view, judged by a command that LCA runs itself."""
