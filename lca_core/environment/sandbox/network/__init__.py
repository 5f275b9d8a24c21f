"""What a confined command can reach: its chat's loopback, opened ports, and hosts through a proxy."""
