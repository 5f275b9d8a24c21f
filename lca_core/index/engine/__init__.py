"""The code that runs in the indexing process. It reads no settings and contacts no server.

worker.py passes requests to engine.py.
Indexing: watcher.py -> refresh.py -> document.py (outline.py, chunks.py) -> store.py.
Searching: query.py -> bm25.py, mentions.py, semantic.py -> ranking.py.
"""
