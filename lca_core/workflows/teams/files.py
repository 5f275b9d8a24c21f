"""Finding and reading team files. The project's come before the user's, and those before LCA's."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from lca_core.config import yaml_file
from lca_core.config.home import folders_of
from lca_core.config.layer import ConfigNode, read_bounded
from lca_core.disk import decode_document
from lca_core.environment.files.paths import PathGuard
from lca_core.protocol.errors import LcaError, SettingsError, UsageError
from lca_core.tools import BUILT_IN, codebase, web
from lca_core.workflows.teams import wiring
from lca_core.workflows.teams.spec import Team
from lca_core.workflows.validation import SchemaError, located

_BUILT_IN = Path(__file__).with_name("builtin")
_MOST_FILES = 200
_LONGEST_HINTED = 1_000
_TOOLS = (*(tool.name for tool in BUILT_IN), codebase.codebase_search.name, web.NAME)
_OF_AN_MCP_SERVER = re.compile(r".+__.+|.+_[0-9a-f]{8}")
_NEEDS_QUOTES = re.compile(r""":\s+(?:['"].*['"]\s+(?:not\s+)?in\s|\{\{)""")


@dataclass(slots=True)
class TeamFile:
    name: str
    path: Path
    source: str
    """`project`, `user` or `built-in`."""
    text: str = ""
    team: Team | None = None
    problem: LcaError | None = None
    top: ConfigNode = field(default_factory=lambda: ConfigNode(None))

    def usable(self) -> Team:
        if not self.team:
            raise SettingsError(*((self.problem.message, self.problem.hint) if self.problem else ("",)))
        return self.team

    def error(self, misfit: SchemaError) -> SettingsError:
        return located(misfit, str(self.path), self.top)


def available(guard: PathGuard) -> list[TeamFile]:
    found: dict[str, TeamFile] = {}
    for file in _all(guard):
        found.setdefault(file.name.casefold(), file)
    return sorted(found.values(), key=lambda file: file.name.casefold())


def named(guard: PathGuard, name: str) -> TeamFile:
    """By its name, or by that of its file. Raises UsageError, also for one that cannot be used."""
    wanted, names = _spelled(name).casefold(), list[str]()
    for file in _all(guard):
        if wanted in (file.name.casefold(), _spelled(file.path.stem).casefold(), file.path.name.casefold()):
            file.usable()
            return file
        names.append(file.name)
    raise UsageError(f'There is no team "{name[:80]}".', f"The teams are {', '.join(dict.fromkeys(names))}.")


def _all(guard: PathGuard) -> Iterator[TeamFile]:
    for source, folder in folders_of("teams", guard.root, _BUILT_IN):
        paths: list[Path] = []
        with suppress(OSError):
            paths = sorted(p for p in folder.iterdir() if p.suffix.lower() in (".yaml", ".yml") and p.name[0] != ".")
        for path in paths[:_MOST_FILES]:
            file = TeamFile(_spelled(path.stem), path, source)
            try:
                if source == "project":  # It could be a link to any file of the user's.
                    guard.resolve(str(path))
                _read(file)
            except LcaError as error:
                file.problem = error
            yield file
        for path in paths[_MOST_FILES:][:1]:
            told = f"{path} and those after it were not read: a folder holds at most {_MOST_FILES} teams."
            yield TeamFile(_spelled(path.stem), path, source, problem=SettingsError(told))


def _read(file: TeamFile) -> None:
    file.text = decode_document(read_bounded(file.path) or b"")
    try:
        file.top = yaml_file.mapping(file.text, str(file.path))
        written = {key.lower(): entry.value for key, entry in file.top.members}.get("name")
        file.name = _spelled(written) if isinstance(written, str) and written.strip() else file.name
        team = Team.of(file.top.value or {})
        _check_tools(team)
        wiring.wire(team.members())
    except SchemaError as misfit:
        raise _with_hint(file.error(misfit), file.text) from None
    except SettingsError as error:
        raise _with_hint(error, file.text) from None
    file.team = team


def _check_tools(team: Team) -> None:
    """Those of MCP servers are not known until these have started."""
    owners = [(team.defaults, ("defaults",)), *((member, ("agents", at)) for at, member in enumerate(team.agents))]
    for owner, place in owners:
        for number, tool in enumerate(owner.tools):
            if not _OF_AN_MCP_SERVER.fullmatch(tool):
                wiring.check_known(tool, _TOOLS, "tool", (*place, "tools", number))


def _with_hint(error: SettingsError, text: str) -> SettingsError:
    line = re.search(r", line (\d+): ", error.message)
    if (
        line
        and _NEEDS_QUOTES.search("".join(text.split("\n")[int(line[1]) - 1 :][:1])[:_LONGEST_HINTED])
        and "there is no" not in str(error)
    ):
        error.hint = "YAML needs double quotes around a condition that begins with a quote, or a text with {{."
    return error


def _spelled(name: str) -> str:
    return re.sub(r"\s+", "-", name.strip())[:100]
