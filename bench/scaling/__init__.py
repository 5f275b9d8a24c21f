"""Checks that the cost of parsing and rendering grows in line with the size of the input, and no faster."""
