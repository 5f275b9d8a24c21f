"""The project's files: which of them may be accessed, and how to change them safely."""
