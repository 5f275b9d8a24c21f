"""The process that the daemon runs in place of llama-server. It loads the model in Ollama, and then serves it.

It uses the user's own server for a model that this has. Otherwise it starts an Ollama, which ends with this process.
"""

import argparse
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import httpx

from lca_core.config.home import private_folder
from lca_core.llm.local import chat_formats, child, daemon, gguf, state
from lca_core.llm.local.ollama import existing, isolation, store
from lca_core.llm.local.ollama.chat import LoadedModel, base_request
from lca_core.protocol.errors import LcaError, describe_error

_POLL_SECONDS = 0.05
_SETTINGS = {
    "OLLAMA_KEEP_ALIVE": "-1",
    "OLLAMA_LOAD_TIMEOUT": "10m",
    "OLLAMA_NO_CLOUD": "1",
    "OLLAMA_NOPRUNE": "1",
    # Ollama writes these to the log, with any password in them.
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), ""),
}


def main() -> None:
    options = _parse_options()
    # Until it listens, connections are refused, which tells LCA that the model is still loading.
    if options.socket is None:
        listener = socket.socket()
        listener.bind((state.HOST, options.port))
        if options.ollama_url and existing.is_served(options.ollama_url, options.ollama_model):
            _serve(listener, _load(options.ollama_url, options.ollama_model, options))
            return
        if not (os.path.isfile(options.program) and os.path.isfile(options.model)):
            raise LcaError(
                f"Ollama does not serve {options.ollama_model} at {options.ollama_url}.",
                "Start it, or run `lca local` to choose another model.",
            )
        if options.isolated:
            _restart_isolated(listener)
    else:
        listener = socket.socket(fileno=options.socket)
        listener.set_inheritable(False)
    _serve_own_ollama(listener, options)


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    for name in ("--model", "--alias", "--program", "--ollama-model", "--ollama-url"):
        parser.add_argument(name)
    for name in ("--ctx-size", "--port", "--socket"):
        parser.add_argument(name, type=int)
    parser.add_argument("--isolated", action="store_true")
    return parser.parse_args()


def _restart_isolated(listener: socket.socket) -> None:
    """Run this program again in a new network namespace. A socket stays in the old one, where LCA can reach it."""
    wrapper = isolation.find_wrapper()
    if not wrapper:
        raise LcaError("This system no longer allows Ollama a network of its own.", "Run `lca local` again.")
    listener.set_inheritable(True)
    command = [*wrapper, *child.module_command("ollama.gateway"), *sys.argv[1:], "--socket", str(listener.fileno())]
    os.execv(command[0], command)


def _serve_own_ollama(listener: socket.socket, options: argparse.Namespace) -> None:
    home = private_folder("local", "ollama-home")
    models = home / "models"
    chat_format = None
    if options.ollama_model:
        store.link_model(models, Path(options.model))
    else:
        metadata = gguf.read_metadata(Path(options.model))
        chat_format = chat_formats.find(metadata)
        store.link_gguf(models, Path(options.model), metadata["general.architecture"], chat_format)
    url = f"http://{state.HOST}:{child.free_port()}"
    variables = _SETTINGS | {"OLLAMA_HOST": url, "OLLAMA_MODELS": str(models), "HOME": str(home)}
    with child.start([options.program, "serve"], sys.stderr, **variables) as ollama:
        _wait_until_listening(ollama, url)
        model = _load(url, store.MODEL_NAME, options)
        if chat_format:
            model = replace(model, thinks_unasked=chat_format.thinks_unasked, schema_name=store.SCHEMA_MODEL_NAME)
        _serve(listener, model, ollama)


def _wait_until_listening(ollama: subprocess.Popen[bytes], url: str) -> None:
    with existing.client(url, None) as server:
        while not child.has_ended(ollama, _POLL_SECONDS):
            with suppress(httpx.TransportError):
                server.get("/api/version")
                return
    raise LcaError(f"Ollama ended with status {ollama.returncode}.")


def _load(url: str, name: str, options: argparse.Namespace) -> LoadedModel:
    try:
        with existing.client(url, None) as server:
            model = LoadedModel(url, name, options.alias, options.ctx_size, existing.show(server, name))
            # A chat without messages only loads the model.
            server.post("/api/chat", json=base_request(model, {})).raise_for_status()
    except httpx.HTTPStatusError as error:
        raise LcaError(f"Ollama cannot load {options.alias}: {error.response.text}") from None
    except httpx.HTTPError as error:
        raise LcaError(f"Ollama stopped while it loaded {options.alias}: {describe_error(error)}.") from None
    return model


def _serve(listener: socket.socket, model: LoadedModel, ollama: subprocess.Popen[bytes] | None = None) -> None:
    """Serve until Ollama is gone. The next request then starts a new gateway."""
    import uvicorn

    from lca_core.llm.local.ollama.routes import create_app

    def stop() -> None:
        server.should_exit = True

    def stop_after(process: subprocess.Popen[bytes]) -> None:
        process.wait()
        stop()

    app = create_app(model, os.environ[daemon.KEY_VARIABLE], stop)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none"))
    if ollama:
        threading.Thread(target=stop_after, args=[ollama], daemon=True).start()
    server.run([listener])


if __name__ == "__main__":
    try:
        main()
    except (LcaError, OSError, ValueError) as failure:
        sys.exit(str(failure))
