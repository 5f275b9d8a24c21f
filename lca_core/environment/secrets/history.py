"""What a chat has done to the project's secrets, which decides whether a later change needs a person."""

from collections.abc import Iterable


class SecretHistory:
    def __init__(self) -> None:
        self.older_secrets: set[str] = set()
        """Those that a change was to remove from a file that is not new. Their copies in new files are protected."""
        self._removed: dict[str, set[str]] = {}
        self._created: dict[str, int] = {}
        """The files that commands have created in this turn, each with the hash of its text."""

    def begin_turn(self) -> None:
        """Protect the keys that the previous turn generated, since the user may have begun to use them."""
        self._created.clear()

    def note_created(self, name: str, text: str) -> None:
        self._created[name] = hash(text)

    def is_newly_created(self, name: str, text: str) -> bool:
        """Return whether a command of this turn created the file, with this very text."""
        return name in self._created and self._created[name] == hash(text)

    def note_removed(self, name: str, values: Iterable[str]) -> None:
        self._removed.setdefault(name, set()).update(values)

    def removed_from(self, name: str) -> set[str]:
        """Return the secrets that a file held before the model edited it. They may go back there unasked."""
        return self._removed.get(name, set())
