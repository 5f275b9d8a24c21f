"""Ubuntu's AppArmor rule that keeps user namespaces from programs without a profile, and how to give bwrap one."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

_RESTRICTION_SETTING = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_STOCK_PROGRAM = "/usr/bin/bwrap"
"""The only path that Ubuntu's own profile covers."""
_STOCK_PROFILE = "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict"
# The namespace is made but has no capabilities, so the first step that needs one fails. Other causes are rare.
_TYPICAL_ERROR = re.compile(
    r"loopback: Failed RTM_NEW(ADDR|LINK): Operation not permitted"
    r"|setting up [ug]id map: Permission denied|writing to setgroups: Permission denied"
)
_ANY_REFUSAL = re.compile(r"Permission denied|Operation not permitted|No permissions to creat")


def is_cause_of(error: str) -> bool:
    """Tell whether AppArmor is the likely cause of this error of bubblewrap's."""
    with suppress(OSError):
        return _RESTRICTION_SETTING.read_text().strip() == "1" and bool(_ANY_REFUSAL.search(error))
    return bool(_TYPICAL_ERROR.search(error))


def fix_hint(program: str) -> str:
    """Return the commands that let this bwrap use user namespaces, and leave the rule on for other programs."""
    path = os.path.realpath(program)  # A profile is attached to the resolved path.
    cause = f"On Ubuntu 24.04 and later, AppArmor keeps user namespaces from {path} until it has a profile."
    if path == _STOCK_PROGRAM:
        target = f"/etc/apparmor.d/{os.path.basename(_STOCK_PROFILE)}"
        advice = "Load Ubuntu's own, then restart LCA:"
        commands = ["sudo apt install apparmor-profiles", f"sudo install -m 644 {_STOCK_PROFILE} {target}"]
    else:
        target = "/etc/apparmor.d/lca-bwrap"
        advice = f"Ubuntu's own covers only {_STOCK_PROGRAM}. Load one for this path, then restart LCA:"
        commands = [f"printf '%s\\n' {shlex.quote(_profile_for(path))} | sudo tee {target}"]
    commands.append(f"sudo apparmor_parser -r {target}")
    return "\n    ".join((f"{cause} {advice}", *commands))


def _profile_for(path: str) -> str:
    pattern = re.sub(r'[\\"*?\[\]{}^]', r"\\\g<0>", path)
    return f'abi <abi/4.0>, profile lca-bwrap "{pattern}" flags=(unconfined) {{ userns, }}'
