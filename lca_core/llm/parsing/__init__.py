"""Reading a reply as it really comes. Nothing here waits or does I/O."""
