"""One-line bugs in real code, graded by its own tests. `scripts/bench bugs` runs this package."""
