"""The README's picture: a scene in a real Neovim, and its cells as SVG."""
