"""How fast LCA is in a real Neovim, and whether it stays so (Linux)."""
