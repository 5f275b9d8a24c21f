"""The project's files: which may be touched, and how to change them without harm."""
