"""Package stores, which commands read from the user and write to privately."""
