"""A model on the user's own machine: getting it and a llama-server, and running the two on demand."""
