"""Talking to a model: the two wire formats, and calls written as text."""
