"""Teams of agents, described in YAML."""
