"""What LCA stores in its home folder: sessions, long output and the log."""
