"""Checkpoints of every turn, and undoing them."""
