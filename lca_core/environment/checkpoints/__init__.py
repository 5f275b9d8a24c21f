"""Checkpoints of every turn, and taking them back."""
