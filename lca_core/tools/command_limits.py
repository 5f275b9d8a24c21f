"""Guessing from a command's output which limit of the sandbox it ran into, and what the model can do about that."""

import re
from pathlib import Path

from lca_core.environment.sandbox.rules import Backend
from lca_core.environment.sandbox.sandbox import Access
from lca_core.tools.tool import SandboxLimit

# A pipeline hides its status, and git exits with 0 from a checkout that it could only half make. So these two count
# whatever the status is, and must be unlikely in a program's source or manual.
_CLEAR_NETWORK_ERROR = re.compile(r"Could not resolve host: \w|Temporary failure in name resolution|EAI_AGAIN \w+\.\w")
_CLEAR_WRITE_ERROR = re.compile(r": (Read-only file system|Device or resource busy)\b(?![\"'])")
# These two count only if the command failed.
_NETWORK_ERROR = re.compile(
    r"resolve (host|proxy)|name resolution|Name or service not known|Network is unreachable|getaddrinfo|EAI_AGAIN"
    r"|ENETUNREACH|\bENOTFOUND|dns error|Connection refused|ECONNREFUSED|(Failed|Couldn't) (to )?connect",
    re.IGNORECASE,
)
_WRITE_ERROR = re.compile(r"Read-only file system|EROFS|resource busy|Permission denied|not permitted", re.IGNORECASE)
_SIGNING_ERROR = re.compile(
    r"^error: (gpg failed to sign|Couldn't load public key|Couldn't get agent socket)", re.MULTILINE
)
# An overlay cannot rename a folder of the project, or change a file whose group is not the user's main one.
_LAYER_ERROR = re.compile(
    r"[Ii]nvalid cross-device link|cross-device link not permitted|[Vv]alue too large for defined data"
    r"|hardlink different from source"
)
_CLEAR_LAYER_ERROR = re.compile(
    r"renaming '.*' failed: Invalid cross-device|^fatal: hardlink different|^Error: EXDEV: |^OSError: \[Errno 18\]",
    re.MULTILINE,
)


def needs_real_project(output: str, failed: bool) -> bool:
    """Tell whether a command seems to have failed only because it ran on a layer."""
    return bool((_LAYER_ERROR if failed else _CLEAR_LAYER_ERROR).search(output))


def guess_limits(output: str, failed: bool, backend: Backend, access: Access) -> frozenset[SandboxLimit]:
    """Guess whether the sandbox is why a command, or a part of it, failed."""
    write_blocked = (_WRITE_ERROR if failed else _CLEAR_WRITE_ERROR).search(output)
    offline = (_NETWORK_ERROR if failed else _CLEAR_NETWORK_ERROR).search(output)
    # Landlock refuses a connection with the same error as a write.
    maybe_offline = failed and write_blocked and not backend.can_lock_files
    limits = set()
    if write_blocked:
        limits.add(SandboxLimit.WRITES)
    if (offline or maybe_offline) and not access.network:
        limits.add(SandboxLimit.NETWORK)
    return frozenset(limits)


def explain_limits(
    output: str, limits: frozenset[SandboxLimit], failed: bool, has_locks: bool, has_proxy: bool
) -> list[str]:
    """Return sentences for the model. `has_locks` is whether git's config and hooks were read-only."""
    sentences = ["A part of it may have failed."] if limits and not failed else []
    if SandboxLimit.NETWORK in limits and has_proxy:
        sentences.append("In the sandbox, a program reaches other hosts through $HTTPS_PROXY.")
        if "fetch failed" in output:
            sentences.append("Node uses it with NODE_USE_ENV_PROXY=1, from version 22.21.")
        sentences.append("For one that cannot, the user can add HOST:PORT to sandbox.allowHosts.")
        sentences.append("A service of the user's is closed, unless the command names it as localhost:PORT.")
    elif SandboxLimit.NETWORK in limits:
        sentences.append("The sandbox has no network or local services. If needed, call again with network=true.")
    if SandboxLimit.WRITES in limits:
        sentences.append("The sandbox allows writes only in the project and $TMPDIR, and hides credentials.")
        sentences.append("The user can add a folder to sandbox.writable.")
        if has_locks:
            sentences.append("For .git/config and hooks, call again with protected=true.")
    if _SIGNING_ERROR.search(output):
        sentences.append(
            "The sandbox hides signing keys. Ask the user whether to use --no-gpg-sign or leave it to them."
        )
    return sentences


def explain_private_install(environment: Path) -> str:
    return (
        f"What it installed or removed in {environment} is seen only by this project's commands. "
        "Record a new dependency in the project's files, and tell the user to install it too."
    )
