"""Chats, as every front end sees them."""
