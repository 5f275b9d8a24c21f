"""What LCA counts and times. It takes in names and numbers, and never a prompt, code or the text of an error."""
