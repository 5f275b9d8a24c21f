"""Private copy-on-write views of the project, on which commands run."""
