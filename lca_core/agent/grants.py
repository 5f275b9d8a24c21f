"""The approvals that last: for the rest of a chat, or for its project."""

from pathlib import Path

from lca_core.protocol.editor import Approver
from lca_core.storage import grants as stored
from lca_core.tools.tool import Grant, GrantScope


class Grants:
    """What one chat has been granted. The project's grants are read each time, so a removal holds at once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._commands = stored.CommandGrants()
        self._for_next_run: dict[str, stored.CommandGrants] = {}
        self._others: set[Grant] = set()

    def add_for_next_run(self, command: str, grant: Grant) -> None:
        _add(grant, self._for_next_run.setdefault(command.strip(), stored.CommandGrants()))

    def take_for_next_run(self, command: str) -> stored.NetworkGrants:
        taken = self._for_next_run.pop(command.strip(), stored.CommandGrants())
        return stored.NetworkGrants(taken.hosts, taken.ports)

    def add_for_chat(self, grant: Grant) -> None:
        if grant.can_be_kept:
            _add(grant, self._commands)
        else:
            self._others.add(grant)

    def add_for_project(self, grant: Grant) -> None:
        """Store a grant that can be kept. Raises StorageError."""
        with stored.updating(self._root) as kept:
            _add(grant, kept)

    def for_network(self, with_project: bool = True) -> stored.NetworkGrants:
        """Return the granted hosts and ports. For the project's, it may raise StorageError."""
        kept = stored.read(self._root) if with_project else stored.CommandGrants()
        return stored.NetworkGrants([*self._commands.hosts, *kept.hosts], [*self._commands.ports, *kept.ports])

    def approver(self, grant: Grant) -> Approver | None:
        """Tell which kind of earlier approval covers it, if any. For a command, it may raise StorageError."""
        if grant.scope is not GrantScope.COMMAND:
            return Approver.GRANT if grant in self._others else None
        if _covers(grant, self._commands):
            return Approver.GRANT
        if _covers(grant, self._commands, stored.read(self._root)):
            return Approver.PROJECT_GRANT
        return None


def _add(grant: Grant, granted: stored.CommandGrants) -> None:
    if grant.scope is GrantScope.HOST:
        granted.hosts = sorted({*granted.hosts, str(grant.subject)})
    elif grant.scope is GrantScope.PORT:
        granted.ports = sorted({*granted.ports, int(str(grant.subject))})
    elif grant.prefixes:
        granted.prefixes = sorted({*granted.prefixes, *grant.prefixes})
    else:
        granted.commands = sorted({*granted.commands, str(grant.subject)})


def _covers(grant: Grant, *granted: stored.CommandGrants) -> bool:
    if any(grant.subject in each.commands for each in granted):
        return True
    prefixes = {prefix for each in granted for prefix in each.prefixes}
    return bool(grant.prefixes) and prefixes.issuperset(grant.prefixes)
