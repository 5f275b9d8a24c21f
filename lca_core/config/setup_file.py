"""Reading and changing setup.json, which the VS Code extension shares and parses as strict JSON."""

import json
import os
from functools import lru_cache
from pathlib import Path

from lca_core.config import jsonc
from lca_core.config.home import lca_home, private_folder, restrict, write_private
from lca_core.config.layer import FIX_HINT, ConfigNode, Layer, read_bounded
from lca_core.config.letter_case import name_on_disk
from lca_core.config.schema import defaults
from lca_core.disk import decode_document
from lca_core.protocol.errors import SettingsError
from lca_core.protocol.messages import Json

FILE = "setup.json"
_NOT_IN_TEMPLATE = ("apiKeyCommand", "configSource", "contextWindow", "reasoningEffort", "providers")


def _template() -> Json:
    return {key: value for key, value in defaults().items() if "." not in key and key not in _NOT_IN_TEMPLATE}


def setup_path() -> Path:
    return lca_home() / name_on_disk(lca_home(), FILE)


def ensure() -> Path:
    """Create the file if it is missing, and make it and its folder private."""
    private_folder()
    path = setup_path()
    if not os.path.lexists(path):
        write_private(path, json.dumps(_template(), indent=2) + "\n")
    restrict(path, 0o600)
    return path


def load() -> Layer:
    path = setup_path()
    data = read_bounded(path)
    return _parse(path, (read_bounded(ensure()) or b"") if data is None else data)


def update(values: Json) -> None:
    """Set some keys, and leave the rest of the file as its owner wrote it."""
    path = ensure()
    text = decode_document(read_bounded(path) or b"")
    _members(path, text)
    for key, value in values.items():
        text = jsonc.with_member(text, key, value)
    write_private(path.resolve(), text)


def _members(path: Path, text: str) -> list[jsonc.Member]:
    try:
        return jsonc.members(text)
    except json.JSONDecodeError as error:
        curly = text[error.pos : error.pos + 1] in ("'", "\u201c", "\u201d", "\u2018")
        why = (
            'Expecting straight double quotes (")' if curly else error.msg.removesuffix(" at").removesuffix(" starting")
        )
        raise SettingsError(f"{path}, line {error.lineno}, column {error.colno}: {why}.", FIX_HINT) from error
    except ValueError as error:
        raise SettingsError(f"{path} holds a number with too many digits.", FIX_HINT) from error


@lru_cache(maxsize=1)
def _parse(path: Path, data: bytes) -> Layer:
    entries = [(member.key, ConfigNode(member.value, member.line)) for member in _members(path, decode_document(data))]
    layer = Layer.of("setup", str(path), entries)
    # A value that the template put there is nobody's choice, and must not hide the editor's.
    template = _template()
    return layer.without({key for key, entry in layer.entries.items() if template.get(key, ...) == entry.value})
