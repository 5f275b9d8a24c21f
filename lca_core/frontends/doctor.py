"""What `lca doctor` and :checkhealth report. It contacts no model server."""

import platform
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal

from lca_core.commands import skills
from lca_core.config import layers, setup_file
from lca_core.config.providers import Providers
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.layers.layers import OLD_BUBBLEWRAP, Layers
from lca_core.environment.sandbox.backends import selftest
from lca_core.environment.sandbox.backends.bubblewrap_program import blocked_copy_hint, install_hint
from lca_core.environment.sandbox.rules import Backend
from lca_core.environment.sandbox.shell import find_shell
from lca_core.frontends.startup import user_variables
from lca_core.llm import model_table
from lca_core.protocol.errors import LcaError
from lca_core.protocol.messages import Json

FindingLevel = Literal["start", "ok", "warn", "error"]
"""The names of the functions in `vim.health`. `start` begins a section."""


def finding(level: FindingLevel, text: str, hint: str = "") -> Json:
    """Build one line of the report, in the form that Lua gets."""
    fields: Json = {"level": level, "text": text}
    if hint:
        fields["hint"] = hint
    return fields


def run_checks(root: Path, editor_settings: Json) -> list[Json]:
    """Check the settings, the skills and the sandbox, and return the findings."""
    findings = [finding("start", "Settings"), finding("ok", f"Python {platform.python_version()} has LCA's packages")]
    sandbox_mode = "auto"
    try:
        path = setup_file.ensure_exists()
        loaded = layers.load(root, editor=editor_settings, variables=user_variables())
        sandbox_mode = loaded.settings.sandbox.mode
        findings.append(finding("ok", f"{path} is valid"))
        findings += [finding("warn", warning) for warning in loaded.warnings]
        findings.append(_check_main_model(loaded.providers))
    except LcaError as error:
        findings.append(finding("error", error.message, error.hint))
    for skill in skills.load_skills(PathGuard(root)):
        if skill.problem:
            findings.append(finding("warn", f"/{skill.name}: {skill.problem}"))
    findings += _list_learned_quirks()
    findings += _check_sandbox(root, sandbox_mode)
    return findings


def _check_main_model(providers: Providers) -> Json:
    endpoint = providers.endpoint(providers.main or next(iter(providers.names), ""))
    model = endpoint.model or "the best one"
    return finding("ok", f"The model is {model} at {endpoint.display_url} ({endpoint.wire} format)")


def _list_learned_quirks() -> Iterator[Json]:
    entries = model_table.all_quirks()
    if not entries:
        return
    yield finding("start", "Learned about models")
    for server, model, quirks in entries:
        for sentence in quirks.describe(model):
            yield finding("ok", f"At {server}, {sentence}")
    yield finding("ok", model_table.HOW_TO_FORGET)


def _check_sandbox(root: Path, mode: str) -> Iterator[Json]:
    yield finding("start", "Sandbox")
    yield finding("ok", f"Commands run in {find_shell(variables=user_variables()).description}")
    if mode == "off":
        yield finding("warn", 'sandbox.mode is "off", so commands run with all your rights')
        return
    report = selftest.find_best_backend(selftest.find_bubblewrap(root, variables=user_variables()))
    for remark in report.remarks:
        yield finding("warn", remark.text.rstrip(".") + ".", remark.hint)
    if report.backend:
        yield finding("ok", f"The back end is {report.backend.name}. Each line below was tried just now.")
    yield _check_layers(root, report.backend)
    for name, description in selftest.GUARANTEES.items():
        if name in report.guarantees:
            yield finding("ok", f"Holds: {description}")
        else:
            is_fatal = mode == "required" and name in selftest.ESSENTIAL_GUARANTEES
            seen = "; ".join(report.faults.get(name, ()))
            yield finding("error" if is_fatal else "warn", f"Missing: {description}" + (f" ({seen})" if seen else ""))


def _check_layers(root: Path, backend: Backend | None) -> Json:
    """Say whether commands run on a layer, or on the project itself."""
    try:
        with closing(Layers(PathGuard(root))) as layers:
            problem = layers.find_problem(backend) if backend else "there is no sandbox"
    except LcaError as error:
        return finding("error", error.message, error.hint)
    if not problem:
        return finding("ok", "Commands run on a layer, and what they change is reviewed before it reaches the project")
    text = f"Commands ask first, and run on the project between two snapshots. There is no layer: {problem}."
    return finding("warn", text, (blocked_copy_hint() or install_hint()) if problem == OLD_BUBBLEWRAP else "")
