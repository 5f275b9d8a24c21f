"""Install a model and llama-server on the user's own machine, and run them on demand.

Setting up: plan.py works out what is needed, and install.py does it.
Running: server.py starts daemon.py, which runs llama-server for all LCA processes.
"""
