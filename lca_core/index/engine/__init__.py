"""What runs in the indexing process. It reads no settings and contacts no server."""
