"""Talking to models. `client.ModelClient` is the way in; `formats/` has a file for each wire format."""
