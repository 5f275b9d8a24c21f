"""The codebase index, as a chat or a front end uses it. Start reading at codebase.py.

The files are parsed and searched by engine/, which runs in a process of its own.
"""
