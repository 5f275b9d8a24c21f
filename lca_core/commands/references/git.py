"""Reading a repository that is not trusted: git runs no program that its config names, and reaches no remote."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lca_core.environment.files.programs import Program, program_variables
from lca_core.environment.sandbox.repository import outside_folders
from lca_core.protocol.errors import UsageError

_DIFFING = ("--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")
# A submodule has a config of its own, so none is entered.
_COMMANDS = {
    **dict.fromkeys(("diff", "diff-files", "log", "show"), _DIFFING),
    **dict.fromkeys(("cat-file", "rev-parse", "symbolic-ref"), ()),
    "status": ("--ignore-submodules=dirty",),
    "blame": ("--no-textconv", "--no-ignore-revs-file"),
    "branch": ("--list",),
}
_PROOF = "lca.overridden"
_OVERRIDES = {
    _PROOF: "true",
    "core.fsmonitor": "",
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    "color.ui": "false",
    "diff.submodule": "short",
    "diff.autoRefreshIndex": "false",
    "status.submoduleSummary": "false",
    "log.diffMerges": "separate",
    "log.showSignature": "false",
    **{f"gpg.{kind}program": os.devnull for kind in ("", "openpgp.", "x509.", "ssh.")},
}
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "",  # A partial clone would fetch what it lacks, by a program of its choice.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_PAGER": "cat",
    "GIT_CONFIG_PARAMETERS": "",
}


@dataclass(frozen=True, slots=True)
class Repository:
    program: Program
    prefix: str
    """The project's root, relative to the top of the work tree."""

    @classmethod
    async def at(cls, root: Path, variables: Mapping[str, str]) -> "Repository":
        """Raises UsageError."""
        root = _real(root)
        git = Program("git", root, _environment(root, variables, _OVERRIDES))
        keys = os.fsdecode(await git.run("config", "--list", "--name-only", "-z")).split("\0")
        if _PROOF not in keys:
            raise UsageError("This git is too old to be kept from running a project's programs.", "Install git 2.31.")
        drivers = {key: "" for key in keys if key.startswith("filter.") or key.endswith(".textconv")}
        git = Program("git", root, _environment(root, variables, _OVERRIDES | drivers))
        places = os.fsdecode(await git.run("rev-parse", "--show-toplevel", "--git-common-dir")).splitlines()
        top, common = (_real(root / place) for place in (places[0], places[-1]))
        own = common.is_relative_to(root) or common in (top / ".git", *outside_folders(root)) or "GIT_DIR" in git.env
        if not own or not root.is_relative_to(top):
            raise UsageError("The project's .git leads outside it, to a repository or folder that is not its own.")
        return cls(git, "" if top == root else root.relative_to(top).as_posix() + "/")

    async def data(self, command: str, *args: str, given: bytes = b"") -> bytes:
        """Raises UsageError, and KeyError for a command that is not known to be safe."""
        return await self.program.run(command, *_COMMANDS[command], *args, given=given)

    async def text(self, *args: str) -> str:
        return (await self.data(*args)).decode(errors="replace")


async def run_git(root: Path, *args: str, variables: Mapping[str, str] = os.environ) -> str:
    """What a command that only reads prints, unfiltered. Files' names and text must come from `changes` instead.

    Raises UsageError.
    """
    return await (await Repository.at(root, variables)).text(*args)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _environment(root: Path, variables: Mapping[str, str], config: dict[str, str]) -> dict[str, str]:
    # Unlike -c, these take a key that holds an equals sign.
    env = program_variables(root, variables) | _ENVIRONMENT | {"GIT_CONFIG_COUNT": str(len(config))}
    for number, (key, value) in enumerate(config.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env
