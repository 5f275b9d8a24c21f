"""One source of settings, with its keys put in their proper form and the place of each."""

import os
import stat
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from lca_core.config.schema import defaults, provider_keys, provider_name
from lca_core.protocol.errors import SettingsError, describe_error

MAX_BYTES = 256 * 1024
_MOST_KEYS = 1_000
FIX_HINT = "Mend the file and try again; it has been left as it is."
_OTHER_NAMES = {"agent.yoloMode": "autoApprove"}


@dataclass(frozen=True, slots=True)
class ConfigNode:
    value: Any
    line: int = 0
    members: tuple[tuple[str, "ConfigNode"], ...] = ()
    """Of a mapping, where the source knows their lines."""
    typed: Any = None
    """The value with its numbers and booleans, where the source gave them as text."""
    items: tuple["ConfigNode", ...] = ()
    """Of a list, where the source knows their lines."""

    def inside(self) -> Iterable[tuple[str, "ConfigNode"]]:
        return self.members or (
            (str(key), ConfigNode(value, self.line)) for key, value in dict(self.value or ()).items()
        )


@dataclass(frozen=True, slots=True)
class Layer:
    name: str
    source: str
    """For a person: a file, or the like."""
    entries: dict[str, ConfigNode] = field(default_factory=dict)
    """By dotted key."""
    warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, name: str, source: str, members: Iterable[tuple[str, ConfigNode]]) -> "Layer":
        layer = cls(name, source)
        layer._add("", members, {normalize_key(key): key for key in (*defaults(), *_OTHER_NAMES)})
        return layer

    def place(self, entry: ConfigNode) -> str:
        return f"{self.source}, line {entry.line}" if entry.line else self.source

    def without(self, keys: Collection[str]) -> "Layer":
        return replace(self, entries={key: entry for key, entry in self.entries.items() if key not in keys})

    def _add(self, prefix: str, members: Iterable[tuple[str, ConfigNode]], known: dict[str, str]) -> None:
        for name, entry in members:
            written, place = prefix + name, self.place(entry)
            self._count(entry)
            if not prefix and normalize_key(name.partition(".")[0]) == "providers":
                self._add_providers(name.partition(".")[2], entry)
            elif key := known.get(normalize_key(written)):
                if key != written:
                    self.warnings.append(f'{place}: "{written}" is no key; did you mean "{key}"? It was read as that.')
                self._set(_OTHER_NAMES.get(key, key), entry)
            elif any(key.startswith(normalize_key(written) + ".") for key in known):
                if not isinstance(entry.value, dict | None) and entry.value != []:
                    inside = ", ".join(k for f, k in known.items() if f.startswith(normalize_key(written) + "."))
                    raise SettingsError(f'{place}: "{written}" should hold settings of its own: {inside}.', FIX_HINT)
                self._add(written + ".", entry.inside(), known)
            elif not name.startswith(("$", "//", "_")):
                near = get_close_matches(normalize_key(written)[:80], known, 1, 0.7)
                guess = f'; did you mean "{known[near[0]]}"?' if near else "."
                self.warnings.append(f'{place}: the unknown key "{written[:80]}" is ignored{guess}')

    def _add_providers(self, rest: str, entry: ConfigNode) -> None:
        """`rest` is what followed `providers.` in a dotted key."""
        name, _, key = rest.partition(".")
        if key:
            entry = ConfigNode({key: entry.value}, entry.line, ((key, entry),))
        for provider, options in [(name, entry)] if name else self._mapping("providers", entry):
            self._count(options)
            prefix = f"providers.{provider_name(provider)}."
            known = {normalize_key(prefix + key): prefix + key for key in provider_keys()}
            self._add(prefix, self._mapping(prefix[:-1], options), known)
            if not any(key.startswith(prefix) for key in self.entries):
                # A preset needs no more than its name.
                self.entries[prefix + "preset"] = ConfigNode(provider_name(provider), options.line)

    def _count(self, entry: ConfigNode) -> None:
        """An unknown key costs a search for what was meant, and a provider a look at every other."""
        if len(self.entries) + len(self.warnings) >= _MOST_KEYS:
            raise SettingsError(f"{self.place(entry)}: there are more than {_MOST_KEYS:,} keys.", FIX_HINT)

    def _mapping(self, key: str, entry: ConfigNode) -> Iterable[tuple[str, ConfigNode]]:
        if not isinstance(entry.value, dict | None) and entry.value != []:
            example = "{ollama: {model: NAME}}" if key == "providers" else "{baseUrl: ADDRESS, model: NAME}"
            raise SettingsError(f'{self.place(entry)}: "{key}" should be a mapping, such as {example}.', FIX_HINT)
        return entry.inside()

    def _set(self, key: str, entry: ConfigNode) -> None:
        if key.endswith(".extraBody") and entry.typed is not None:  # No schema can convert what it holds.
            entry = replace(entry, value=entry.typed)
        if earlier := self.entries.pop(key, None):
            self.warnings.append(
                f'{self.place(entry)}: "{key}" is also set on line {earlier.line}; the later one counts.'
            )
        if entry.value not in (None, ""):
            self.entries[key] = entry


def read_bounded(path: Path) -> bytes | None:
    """None if there is no such file."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
            raise SettingsError(f"{path} is not a file of at most {MAX_BYTES // 1024} KiB.", FIX_HINT)
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {describe_error(error)}.", FIX_HINT) from error


def normalize_key(key: str) -> str:
    return key.strip().lower().replace("_", "").replace("-", "")
