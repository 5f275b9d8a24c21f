"""The running agent, measured from outside."""
