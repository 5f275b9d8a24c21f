"""What `lca doctor` and :checkhealth report. It contacts no model server."""

import platform
from collections.abc import Iterator
from pathlib import Path

from lca_core.commands import skills
from lca_core.config import layers, setup_file
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.sandbox.backends import selftest
from lca_core.environment.sandbox.shell import find_shell
from lca_core.protocol.errors import LcaError
from lca_core.protocol.messages import Json


def findings(root: Path, editor_settings: Json) -> list[Json]:
    """Each has a `level` (start, ok, warn or error) and a `text`, and may have a `hint`."""
    found = [finding("start", "Settings"), finding("ok", f"Python {platform.python_version()} has LCA's packages")]
    mode = "auto"
    try:
        path, loaded = setup_file.ensure_exists(), layers.load(root, editor=editor_settings)
        mode = loaded.settings.sandbox.mode
        found += [finding("ok", f"{path} is valid"), *(finding("warn", warning) for warning in loaded.warnings)]
        chosen = loaded.providers.endpoint(loaded.providers.main or next(iter(loaded.providers.names), ""))
        found.append(
            finding(
                "ok", f"The model is {chosen.model or 'the best one'} at {chosen.display_url} ({chosen.wire} format)"
            )
        )
    except LcaError as error:
        found.append(finding("error", error.message, error.hint))
    broken = (skill for skill in skills.load_skills(PathGuard(root)) if skill.problem)
    found += [finding("warn", f"/{skill.name}: {skill.problem}") for skill in broken]
    return [*found, finding("start", "Sandbox"), *_sandbox(root, mode)]


def _sandbox(root: Path, mode: str) -> Iterator[Json]:
    yield finding("ok", f"Commands run in {find_shell().description}")
    if mode == "off":
        yield finding("warn", 'sandbox.mode is "off", so commands run with all your rights')
        return
    best = selftest.find_best_backend(selftest.find_bubblewrap(root))
    for remark in best.remarks:
        fix = "Install your system's bubblewrap package, and allow user namespaces." if "bubblewrap" in remark else ""
        yield finding("warn", remark.rstrip(".") + ".", fix)
    if best.backend:
        yield finding("ok", f"The back end is {best.backend.name}. Each line below was tried just now.")
    for name, words in selftest.GUARANTEES.items():
        fatal = mode == "required" and name in selftest.ESSENTIAL_GUARANTEES
        holds = name in best.guarantees
        yield finding("ok" if holds else "error" if fatal else "warn", f"{'Holds' if holds else 'Missing'}: {words}")


def finding(level: str, text: str, hint: str = "") -> Json:
    return {"level": level, "text": text} | ({"hint": hint} if hint else {})
