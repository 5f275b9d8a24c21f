"""Running the model's commands."""
