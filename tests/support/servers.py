"""Dressing the scripted server up as a particular one, with the fields that the real one sends."""

import base64

from tests.support.model_server import DONE, MODEL, Raw, delta, error, event


def entry(server, **options):
    return {"baseUrl": f"{server.origin}/v1", "model": MODEL, **options}


def counted(text, prompt_tokens, cached=0):
    usage = {
        "prompt_tokens": prompt_tokens,
        "completion_tokens": 50,
        "prompt_tokens_details": {"cached_tokens": cached},
    }
    return Raw([delta(content=text), delta("stop"), event({"choices": [], "usage": usage}), DONE])


def as_llamacpp(server, window=8192, tools=True, vision=False, parameters=7e9):
    meta = {"n_ctx": window, "n_ctx_train": 32768, "n_params": int(parameters)}
    server.routes["/v1/models"] = {"data": [{"id": "model.gguf", "owned_by": "llamacpp", "meta": meta}]}
    server.routes["/props"] = {
        "default_generation_settings": {"n_ctx": window},
        "chat_template_caps": {"supports_tools": tools},
        "modalities": {"vision": vision},
    }


def as_ollama(server, window=4096, **models):
    """Each model is (size, capabilities). Gives the models by name, to which /api/create adds."""
    shown = {
        f"{name}:latest": {
            "details": {"parameter_size": size},
            "capabilities": can.split(),
            "model_info": {"llama.context_length": 131072},
        }
        for name, (size, can) in (models or {MODEL: ("8.0B", "completion tools")}).items()
    }
    loaded = []

    def create(body):
        shown[body["model"]] = shown[body["from"]] | {"parameters": f"num_ctx   {body['parameters']['num_ctx']}"}
        return {"status": "success"}

    server.routes |= {
        "/v1/models": lambda _: {"data": [{"id": name, "owned_by": "library"} for name in shown]},
        "/api/show": lambda body: shown.get(body["model"]) or error(404, "model not found"),
        "/api/ps": lambda _: {"models": [{"name": name, "context_length": window} for name in loaded]},
        "/api/generate": lambda body: loaded.append(body["model"]) or {"done": True},
        "/api/create": create,
    }
    return shown


def listing(server, name=MODEL, **fields):
    server.routes["/v1/models"] = {"data": [{"id": name, **fields}]}


def attach_image(rig, chat, name):
    """Write an image that differs from every other, and attach it if there is a chat. Gives it as a request has it."""
    data = b"\x89PNG\r\n\x1a\n" + bytes(20) + name.encode()
    path = rig.write(name, data)
    if chat:
        chat.session.attach_image(path)
    return base64.b64encode(data).decode()
