"""What every layer shares: events, messages, errors and the editor's interface."""
