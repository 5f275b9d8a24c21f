"""The user's settings for git and for package managers, which apply in the sandbox without their credentials."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from lca_core.disk import write_atomically
from lca_core.environment.files.git_plumbing import ask_git
from lca_core.environment.sandbox import credentials
from lca_core.environment.sandbox.visible_paths import VisiblePaths, is_within


@dataclass(frozen=True, slots=True)
class _SettingsFile:
    name: str
    """Relative to the home folder."""
    variable: str = ""
    """It tells the tool to read another file."""
    clean: Callable[[str], str] = credentials.clean_lines
    remove_proxies: Callable[[str], str] = str
    """Only for a tool whose settings win over all the variables in network/proxy_variables.py."""


def _remove_proxy_lines(text: str) -> str:
    return _PROXY_SETTING.sub("", text)


def _remove_maven_proxies(text: str) -> str:
    return _MAVEN_PROXIES.sub("", text)


def _with_proxy_lines(name: str, variable: str) -> _SettingsFile:
    return _SettingsFile(name, variable, remove_proxies=_remove_proxy_lines)


_PROXY_SETTING = re.compile(
    r"(?im)^[ \t]*(?:(?:https?-|no-?)?proxy|systemProp\.(?:https?\.(?:non)?|socks)proxy\w+)[ \t]*[=:].*\n?"
    r"|^proxy_servers:.*\n?(?:[ \t]+.*\n?)*"
)
_MAVEN_PROXIES = re.compile(r"(?s)<proxy>.*?</proxy>")
_FILES = (
    _with_proxy_lines(".npmrc", "NPM_CONFIG_USERCONFIG"),
    _with_proxy_lines(".pip/pip.conf", "PIP_CONFIG_FILE"),
    _with_proxy_lines(".config/pip/pip.conf", "PIP_CONFIG_FILE"),
    _with_proxy_lines("Library/Application Support/pip/pip.conf", "PIP_CONFIG_FILE"),
    _with_proxy_lines(".config/uv/uv.toml", "UV_CONFIG_FILE"),
    _with_proxy_lines(".config/conda/.condarc", "CONDARC"),
    _with_proxy_lines(".conda/.condarc", "CONDARC"),
    _with_proxy_lines(".condarc", "CONDARC"),
    _with_proxy_lines(".mambarc", "MAMBARC"),
    _SettingsFile(".config/go/env", "GOENV"),
    _SettingsFile("Library/Application Support/go/env", "GOENV"),
    _SettingsFile(".config/mise/config.toml", "MISE_GLOBAL_CONFIG_FILE"),
    _SettingsFile(".bundle/config", "BUNDLE_USER_CONFIG", credentials.clean_bundler),
    _SettingsFile(".m2/settings.xml", "", credentials.clean_xml, _remove_maven_proxies),
    _SettingsFile(".m2/toolchains.xml", clean=credentials.clean_xml),
    _SettingsFile(".gradle/gradle.properties", "", credentials.clean_properties, _remove_proxy_lines),
    *map(_SettingsFile, (".cargo/config.toml", ".cargo/config", ".yarnrc", ".yarnrc.yml", ".config/pnpm/rc")),
    _SettingsFile(".config/pnpm/config.yaml"),
    *map(_SettingsFile, (".bunfig.toml", ".config/pypoetry/config.toml", ".config/pdm/config.toml", ".gemrc")),
    *map(_SettingsFile, (".asdfrc", ".tool-versions", ".python-version", ".node-version", ".nvmrc", ".ruby-version")),
    *map(_SettingsFile, (".editorconfig", ".config/ruff/ruff.toml", ".config/ruff/pyproject.toml", ".clang-format")),
)
_BASE_VARIABLES = {".config": "XDG_CONFIG_HOME", ".cargo": "CARGO_HOME", ".gradle": "GRADLE_USER_HOME"}
# Settings that name certificates or a toolchain.
_NAMED_PATH = re.compile(
    r"(?im)(?:^\s*|\.)(?:cafile|cainfo|cert|ssl_verify|httpsCaFilePath|trustStore|org\.gradle\.java\.home)"
    r"""[\s=:]+["']?(?P<path>(?:~|\$\{user\.home\})?/[^"'<\r\n]+)"""
)
_GIT_PATH_KEYS = frozenset(
    ("core.excludesfile", "core.attributesfile", "core.hookspath", "commit.template", "init.templatedir")
) | {"mailmap.file", "blame.ignorerevsfile"}
_MAX_INCLUDE_DEPTH = 10
_MAX_FILE_BYTES = 1 << 20


class ToolSettings:
    """Makes each settings file readable, or else writes a copy without credentials to stand in for it."""

    def __init__(
        self,
        paths: VisiblePaths,
        copies: Path,
        hidden: tuple[Path, ...],
        always_copied: tuple[Path, ...],
        keeps_proxies: bool,
    ) -> None:
        """Leave out the files in `hidden`, and copy those in `always_copied` even if they seem to have no secret."""
        self.replaced: dict[Path, Path] = {}
        self.variables: dict[str, str] = {}
        self.shown: dict[str, Path] = {}
        """By each file's usual name: the file itself, or its copy."""
        self._paths = paths
        self._copies = copies
        self._hidden = hidden
        self._always_copied = always_copied
        self._keeps_proxies = keeps_proxies

    def add_all(self) -> None:
        for file in _FILES:
            self._add_file(self._place(file.name), file)
        for name in self._gradle_scripts():
            self._add_file(self._place(name), _SettingsFile(name, clean=credentials.clean_script))
        for prefix in [path for path in self._paths.readable if os.path.isdir(path / "conda-meta")]:
            self._add_file(prefix / ".condarc", _with_proxy_lines(f"{prefix}/.condarc", ""))
        for file in _FILES:
            for variable in (file.variable, file.variable.lower()):
                if self._paths.variables.get(variable):
                    self.variables.pop(file.variable, None)
                    self._add_file(Path(self._paths.variables[variable]), replace(file, variable=variable))
        self._add_git()

    def _gradle_scripts(self) -> list[str]:
        entries = self._paths.entries(self._place(".gradle/init.d"))
        names = [f"init.d/{entry.name}" for entry in entries if entry.name.endswith((".gradle", ".gradle.kts"))]
        return [f".gradle/{name}" for name in ("init.gradle", "init.gradle.kts", *names)]

    def _place(self, name: str) -> Path:
        base, _, rest = name.partition("/")
        return self._paths.base_folder(_BASE_VARIABLES.get(base, ""), base) / rest

    def _read(self, path: Path) -> tuple[Path, str] | None:
        """Return a settings file's real path and text. One in the project is not trusted, and is left as it is."""
        self._paths.exists(path, watch_content=True)
        real_path = self._paths.follow(path)
        if real_path is None or is_within(real_path, (*self._paths.untrusted, *self._hidden)):
            return None
        with suppress(OSError):
            if real_path.is_file() and real_path.stat().st_size <= _MAX_FILE_BYTES:
                return real_path, os.fsdecode(real_path.read_bytes())
        return None

    def _add_file(self, path: Path, file: _SettingsFile) -> None:
        found = self._read(path)
        if found is None:
            return
        real_path, text = found
        cleaned = file.clean(text)
        if not self._keeps_proxies:
            cleaned = file.remove_proxies(cleaned)
        for match in _NAMED_PATH.finditer(cleaned):
            self._add_named_path(match["path"].strip().replace("${user.home}", "~"))
        if cleaned == text and not is_within(real_path, self._always_copied):
            self._paths.add(real_path)
            self.shown[file.name] = real_path
            return
        self.replaced[real_path] = self._write_copy(real_path, cleaned)
        self.shown[file.name] = self.replaced[real_path]
        if file.variable:
            self.variables[file.variable] = str(self.replaced[real_path])

    def _add_named_path(self, name: str) -> None:
        self._paths.add(self._expand(name))

    def _expand(self, name: str) -> Path:
        return self._paths.home / name[2:] if name.startswith("~/") else Path(name)

    def _write_copy(self, original: Path, text: str) -> Path:
        key = hashlib.sha256(f"{original.as_uri()} {self._keeps_proxies}".encode()).hexdigest()[:12]
        copy = self._copies / f"{key}-{original.name}"
        data = os.fsencode(text)
        # Replacing the file would take it from under a command that is running.
        if not copy.exists() or copy.read_bytes() != data:
            self._copies.mkdir(0o700, exist_ok=True)
            write_atomically(copy, data, 0o600)
        self._paths.exists(copy)
        return copy

    def _add_git(self) -> None:
        for name in ("ignore", "attributes"):
            self._paths.add(self._place(f".config/git/{name}"))
        files = [self._place(".config/git/config"), self._place(".gitconfig")]
        if "GIT_CONFIG_GLOBAL" in self._paths.variables:
            files = [Path(self._paths.variables["GIT_CONFIG_GLOBAL"])]
        shown = [self._add_git_config(file, depth=0) for file in files]
        if shown != files:
            # The variable takes the place of both files.
            includes = "".join(_git_entry("include.path", str(file)) for file in shown)
            self.variables["GIT_CONFIG_GLOBAL"] = str(self._write_copy(Path("/gitconfig"), includes))

    def _add_git_config(self, path: Path, depth: int) -> Path:
        """Add one of git's files with all that it includes. Return the path at which git can read it."""
        found = self._read(path) if depth <= _MAX_INCLUDE_DEPTH else None
        if found is None:
            return path
        real_path, text = found
        listing = ask_git(Path("/"), "config", "--file", str(real_path), "--no-includes", "--list", "--null")
        changed = listing is None or _has_secret_comment(text)
        entries = []
        for entry in os.fsdecode(listing or b"").split("\0")[:-1]:
            key, has_value, value = entry.partition("\n")
            is_proxy = key.endswith(".proxy") and not self._keeps_proxies
            if is_proxy or _is_git_credential(key) or key == "diff.external":  # That may be an editor.
                changed = True
                continue
            if key.startswith(("include.", "includeif.")) and key.endswith(".path"):
                included = path.parent / self._expand(value)
                shown = self._add_git_config(included, depth + 1)
                changed = changed or shown != included
                entries.append(_git_entry(key, str(shown)))
                continue
            if key in _GIT_PATH_KEYS or key.endswith((".sslcainfo", ".sslcapath")):
                self._add_named_path(value)
            cleaned = credentials.clean_value(key), credentials.clean_value(value)
            changed = changed or cleaned != (key, value)
            entries.append(_git_entry(cleaned[0], cleaned[1] if has_value else "true"))
        if not changed:
            self._paths.add(real_path)
            return path
        self.replaced[real_path] = self._write_copy(real_path, "".join(entries))
        return self.replaced[real_path]


def _is_git_credential(key: str) -> bool:
    section = key.partition(".")[0]
    if section == "credential":
        return True
    return section not in ("alias", "color", "author") and credentials.is_credential_name(key.rpartition(".")[2])


def _has_secret_comment(text: str) -> bool:
    comments = "".join(re.findall(r"[#;].*\n?", text))
    return credentials.clean_lines(comments) != comments


def _git_entry(key: str, value: str) -> str:
    """Write one setting as git reads it."""
    section, _, rest = key.partition(".")
    subsection, has_subsection, name = rest.rpartition(".")
    header = f"{section} {_git_quote(subsection)}" if has_subsection else section
    return f"[{header}]\n\t{name} = {_git_quote(value)}\n"


def _git_quote(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
