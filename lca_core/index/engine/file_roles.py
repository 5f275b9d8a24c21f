"""Give each indexed file its role: from the file itself, from the rest of the project, and from `.gitattributes`."""

from collections.abc import Mapping
from contextlib import suppress

from lca_core.index.engine.attributes import ATTRIBUTES_FILE, DECLARED_ROLES, Declarations
from lca_core.index.engine.copies import find_copies
from lca_core.index.engine.store import IndexStore
from lca_core.index.file_filter import FileFilter
from lca_core.index.roles import Role, role_of, role_of_own_file


class FileRoles:
    def __init__(self, store: IndexStore, file_filter: FileFilter) -> None:
        self._store = store
        self._filter = file_filter
        self._state: tuple[int, int] | None = None
        self._roles: dict[int, Role] = {}

    def current(self) -> Mapping[int, Role]:
        """Return the roles by the files' ids, for the store as it is now."""
        state = self._store.state
        if state != self._state:
            roles = self._store.roles()
            for file in find_copies(self._store):
                roles[file] = "generated"
            self._apply_declarations(roles)
            self._roles = roles
            self._state = state
        return self._roles

    def _apply_declarations(self, roles: dict[int, Role]) -> None:
        contents = {}
        for folder in self._store.folders_with(ATTRIBUTES_FILE):
            with suppress(OSError):
                contents[folder], _ = self._filter.read(folder + ATTRIBUTES_FILE)
        for role in DECLARED_ROLES:
            declarations = Declarations(role, contents)
            if not declarations:
                continue
            for file, path in self._store.paths(roles).items():
                is_declared = declarations.match(path)
                if is_declared:
                    roles[file] = role
                elif is_declared is not None and roles[file] == role:
                    roles[file] = role_of_own_file(path) if role == "vendored" else role_of(path)
