"""Telling the model which withheld variables a command seems to need. A note never has a value."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lca_core.environment.sandbox.withholding import Reason, withheld_variables
from lca_core.tools.command_plan import CommandPlan
from lca_core.tools.tool import ToolContext

_MAX_NAMES = 10
_MAX_SCRIPTS = 10
_MAX_SCRIPT_LENGTH = 256 * 1024
# What a program says when it has found no credential, and does not name the variable.
_MISSING_CREDENTIAL = re.compile(
    r"\b401 Unauthorized|\bE401\b|\bENEEDAUTH\b|authentication (is )?(failed|required|method)"
    r"|\b(no|missing|invalid|incorrect|locate|find) (an? |any |valid )?(api[ _-]?key|(access|auth) token|credentials)"
    r"|no password supplied|using password: NO",
    re.IGNORECASE,
)


def explain_withheld(plan: CommandPlan, output: str, failed: bool, context: ToolContext) -> list[str]:
    """Return sentences on the withheld variables that the command, a script that it names or its output refers to."""
    withheld = withheld_variables(context.sandbox.variables, context.settings, plan.report.backend is not None)
    secrets = [name for name, reason in withheld.items() if reason is Reason.SECRET]
    unreachable = [name for name, reason in withheld.items() if reason is Reason.UNREACHABLE]
    # A name in a file that was only shown or searched is no sign of a need.
    has_run_code = not plan.policy.only_looks
    source = plan.command
    if has_run_code and secrets:
        source += _read_named_files(plan.command, context.workspace.root)
    messages = output if has_run_code or failed else ""

    sentences = []
    needed = [name for name in secrets if _reads(source, name) or _mentions(messages, name)]
    if needed:
        sentences.append(f"Withheld from commands as secret: {_join(needed)}.")
    elif secrets and failed and _MISSING_CREDENTIAL.search(output):
        sentences.append(f"It may need one of these, which are withheld from commands as secret: {_join(secrets)}.")
    if sentences:
        sentences.append("The user can pass a variable by adding its name to sandbox.keepEnv.")
    missed = [name for name in unreachable if _reads(plan.command, name) or (failed and _reads(output, name))]
    if missed:
        sentences.append(f"Withheld, since commands may not use the socket or folder that it names: {_join(missed)}.")
    return sentences


def _reads(source: str, name: str) -> bool:
    """Tell whether the text uses the name, other than to assign to it."""
    return name in source and bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w|=(?!=))", source))


def _mentions(output: str, name: str) -> bool:
    """Tell whether the output has the name. A settings library may report it in lower case."""
    flags = re.IGNORECASE if "_" in name else re.NOFLAG
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", output, flags))


def _read_named_files(command: str, root: Path) -> str:
    """Return the start of each file of the project that the command names, such as its script."""
    paths = (root / word for word in dict.fromkeys(re.findall(r"[\w./@+-]+", command)))
    files = [path for path in paths if os.path.isfile(path) and path.resolve().is_relative_to(root)]
    text = ""
    for path in files[:_MAX_SCRIPTS]:
        with suppress(OSError), path.open(errors="replace", encoding="utf-8") as file:
            text += "\n" + file.read(_MAX_SCRIPT_LENGTH)
    return text


def _join(names: Iterable[str]) -> str:
    ordered = sorted(names)
    listed = ", ".join(ordered[:_MAX_NAMES])
    return listed if len(ordered) <= _MAX_NAMES else f"{listed} and {len(ordered) - _MAX_NAMES} more"
