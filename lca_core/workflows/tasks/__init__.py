"""Tasks: chats that work on a private view of the project, and are reviewed when they have finished."""
