"""Git's own files inside a set of changes: refs, the index, logs and objects."""
