"""Checks on text that goes to or comes from the model, and the audit log."""
