"""What an edit or a command changed, and how that is merged into the project, whole or not at all."""
