"""Composer mode: a team's edits are staged, and then applied whole or not at all."""
