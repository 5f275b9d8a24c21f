"""Ollama as the runtime. It has no key, and its OpenAI endpoint silently cuts a long prompt, so a gateway is in front.

gateway.py is the process, routes.py its HTTP interface, and chat.py the translation of a chat.
existing.py finds the user's own Ollama and its models.
"""
