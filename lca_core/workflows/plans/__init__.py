"""Plans that a person reviews before any of their steps runs."""
