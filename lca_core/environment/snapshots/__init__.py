"""Finding what a program changed in the project itself, by a snapshot before and after it."""
