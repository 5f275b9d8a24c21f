"""Install a model and a runtime on the user's own machine, and run them on demand.

Setting up: plan.py works out what is needed, and install.py does it.
Running: server.py starts daemon.py, which runs one server for all LCA processes. That is llama-server, or Ollama behind
a gateway that speaks llama-server's protocol, so the rest of LCA need not know which.
"""
