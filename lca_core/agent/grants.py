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
        self._others: set[Grant] = set()

    def add_for_chat(self, grant: Grant) -> None:
        if grant.scope is GrantScope.COMMAND:
            self._commands.add(str(grant.subject), grant.prefixes)
        else:
            self._others.add(grant)

    def add_for_project(self, grant: Grant) -> None:
        """Store a command's grant. Raises StorageError."""
        with stored.updating(self._root) as kept:
            kept.add(str(grant.subject), grant.prefixes)

    def approver(self, grant: Grant) -> Approver | None:
        """Tell which kind of earlier approval covers it, if any. For a command, it may raise StorageError."""
        if grant.scope is not GrantScope.COMMAND:
            return Approver.GRANT if grant in self._others else None
        if _covers(grant, self._commands):
            return Approver.GRANT
        if _covers(grant, self._commands, stored.read(self._root)):
            return Approver.PROJECT_GRANT
        return None


def _covers(grant: Grant, *granted: stored.CommandGrants) -> bool:
    if any(grant.subject in each.commands for each in granted):
        return True
    prefixes = {prefix for each in granted for prefix in each.prefixes}
    return bool(grant.prefixes) and prefixes.issuperset(grant.prefixes)
