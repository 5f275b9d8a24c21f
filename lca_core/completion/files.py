"""Which files ghost text may be asked for. Nobody approves its requests, so a doubtful file is left out."""

import os
from pathlib import Path

from lca_core.environment.files.ignore import IgnoreRules
from lca_core.environment.files.paths import PathGuard
from lca_core.environment.files.secret_files import is_secret_file, is_secret_folder
from lca_core.protocol.errors import ToolError, UsageError, WrongPathError


class WithheldError(UsageError):
    """Nothing may be sent from this file."""


def admit(guard: PathGuard, path: str) -> list[str]:
    """The file's real name in the project, then that of the link to it, if any. Raises WithheldError."""
    if not os.path.isabs(path):
        raise WithheldError("it is not a file")
    try:
        real = guard.resolve(path)
    except WrongPathError:
        raise WithheldError("it is outside the project") from None
    except ToolError:
        raise WithheldError("it is hidden, or holds credentials") from None
    written = Path(os.path.normpath(path))
    places = [place for place in dict.fromkeys((real, written)) if guard.root in place.parents]
    if not places:
        raise WithheldError("it is not a file")
    for place in (real, written):
        if is_secret_file(place.name):
            raise WithheldError("its name suggests secrets")
    for place in places:
        if guard.is_private(place) or any(map(is_secret_folder, guard.relative(place).split("/"))):
            raise WithheldError("it is hidden, or holds credentials")
        if _ignored(guard.root, place):
            raise WithheldError("it is ignored")
    return [guard.relative(place) for place in places]


def _ignored(root: Path, path: Path) -> bool:
    # The editor may have been started in a folder inside the repository.
    folder = next((above for above in (root, *root.parents) if os.path.exists(above / ".git")), root)
    rules, prefix = IgnoreRules(), ""
    *folders, name = path.relative_to(folder).parts
    for part in folders:
        rules = rules.within(str(folder), prefix)
        folder, prefix = folder / part, f"{prefix}{part}/"
        if rules.ignores(prefix):
            return True
    return rules.within(str(folder), prefix).ignores(prefix + name)
