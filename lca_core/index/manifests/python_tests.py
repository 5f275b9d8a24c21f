"""How a Python project's tests are run. Never through uv, Poetry or tox, which want the network."""

import re

from lca_core.index.manifests.folder import Folder, Found

_PYTEST_FILES = ("pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py", "test/conftest.py")
_PYTEST_STYLE = r"(?m)^(?:(?:import|from) pytest\b|(?:async )?def test_)"
_UNITTEST_STYLE = r"(?m)^(?:(?:import|from) unittest\b|import [\w, ]{1,200}\bunittest\b)"
_FILES_SAMPLED = 8


def without_manifest(folder: Folder) -> Found | None:
    found = command(folder, uses_pytest=False)
    return Found(("Python",), test_command=found) if found else None


def command(folder: Folder, uses_pytest: bool) -> str:
    if uses_pytest or folder.has(*_PYTEST_FILES):
        arguments = "-m pytest"
    elif "django" in folder.text("manage.py").lower():
        arguments = "manage.py test"
    else:
        arguments = _by_test_files(folder)
    return arguments and f"{_interpreter(folder)} {arguments}"


def _by_test_files(folder: Folder) -> str:
    places = {name: folder.child(name) if name else folder for name in ("", "tests", "test")}
    sources = {
        name: [place.text(file) for file in files[:_FILES_SAMPLED]]
        for name, place in places.items()
        if (files := place.matching("test_", ".py"))
    }
    texts = [text for group in sources.values() for text in group]
    if not texts:
        return ""
    if any(re.search(_PYTEST_STYLE, text) for text in texts) or not any(re.search(_UNITTEST_STYLE, t) for t in texts):
        return "-m pytest"
    # Discovery enters only packages, so a plain folder has to be named.
    plain = next((name for name in sources if name and not places[name].has("__init__.py")), "")
    return f"-m unittest discover -s {plain}" if plain else "-m unittest discover"


def _interpreter(folder: Folder) -> str:
    scripts, program = ("Scripts", "python.exe") if folder.windows else ("bin", "python")
    places = [("", folder), ("../", Folder(folder.guard, "", folder.windows))] if folder.name else [("", folder)]
    for way, place in places:
        for name in ".venv", "venv":
            if place.has_program(f"{name}/{scripts}", program):
                path = f"{way}{name}/{scripts}/{program}"
                # Outside quotes, cmd.exe takes a slash for the start of an option.
                return f'"{path}"' if folder.windows else path
    return "python" if folder.windows else "python3"
