"""The variables that a command gets, and where its caches go."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from lca_core.config.home import private_folder, project_key
from lca_core.disk import remove_tree

_NOT_INTERACTIVE = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "GIT_EDITOR": "true",  # Takes the message that git proposes. An empty one still aborts the commit.
    "GIT_DIFFTOOL_EXTCMD": "diff -u",
    "GIT_DIFFTOOL_NO_PROMPT": "true",
    "EDITOR": "true",
    "VISUAL": "true",
    "GIT_ASKPASS": "",  # Also turns off core.askPass and SSH_ASKPASS.
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",  # Otherwise `git status` rewrites the index.
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",
}
# These would win over the settings below, or open a window for each `git diff`.
_INTERACTIVE = ("GIT_SEQUENCE_EDITOR", "GIT_EXTERNAL_DIFF", "GIT_DIFFTOOL_PROMPT")
# As settings and not as variables, so that a command's own `git -c` or GIT_EDITOR still counts.
_GIT_SETTINGS = {
    "sequence.editor": """edit() { eval "${GIT_EDITOR:-true}" '"$@"'; }; edit""",
    "merge.tool": "none",
    "merge.guitool": "none",
    "mergetool.prompt": "false",
    "mergetool.none.cmd": "echo No merge tool can be shown here. Edit the file instead.; false",
    "mergetool.none.trustExitCode": "true",
}
# Tools that do not follow XDG_CACHE_HOME, or not everywhere, or that the user may have pointed elsewhere.
_CACHE_VARIABLES = {"GOCACHE": "go-build", "CCACHE_DIR": "ccache", "MPLCONFIGDIR": "matplotlib"}
# A link from an environment into the private cache would be broken for the user, and a hard link cannot be made.
_COPY_FROM_CACHE = {"UV_LINK_MODE": "copy"}
# Otherwise `npm test` would have a person asked about a host that the command does not need.
_NO_UPDATE_CHECKS = {
    "npm_config_update_notifier": "false",
    "pnpm_config_update_notifier": "false",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "YARN_ENABLE_TELEMETRY": "0",
}
# These hold installed things, not only caches, so the user's own stay readable through a link.
_LINKED_CACHES = ("huggingface", "torch", "ms-playwright", "Cypress", "puppeteer")
_KEEP_UNUSED_SECONDS = 30 * 24 * 3600


def command_environment(variables: Mapping[str, str], cache_folder: Path | None) -> dict[str, str]:
    """Return the variables for a command. Only a confined command has a `cache_folder`."""
    env = {name: value for name, value in variables.items() if name not in _INTERACTIVE}
    if cache_folder is not None:
        env["XDG_CACHE_HOME"] = str(cache_folder)
        for name, subfolder in _CACHE_VARIABLES.items():
            env[name] = str(cache_folder / subfolder)
        env |= _COPY_FROM_CACHE | _NO_UPDATE_CHECKS
        env = with_java_options(env, "GRADLE_OPTS", {"org.gradle.daemon": "false"})  # It would end with the command.
    return with_git_settings(env | _NOT_INTERACTIVE, _GIT_SETTINGS)


def with_git_settings(env: Mapping[str, str], settings: Mapping[str, str]) -> dict[str, str]:
    """Return the variables with settings that win over git's files, in the way that `git -c` passes them on."""
    escaped = (f"{key}={value}".replace("'", r"'\''") for key, value in settings.items())
    parameters = [env.get("GIT_CONFIG_PARAMETERS", ""), *(f"'{setting}'" for setting in escaped)]
    return {**env, "GIT_CONFIG_PARAMETERS": " ".join(parameters).strip()}


def create_cache_folder(root: Path, variables: Mapping[str, str]) -> Path:
    """Give the project its own cache folder, so that a command cannot poison the caches that other programs trust."""
    parent = private_folder("sandbox")
    folder = Path(os.path.realpath(parent)) / project_key(root)
    folder.mkdir(0o700, exist_ok=True)
    os.utime(folder)
    for cache in linked_caches(variables):
        with suppress(OSError):
            if cache.is_dir():
                (folder / cache.name).symlink_to(cache)
    _remove_unused_caches(parent)
    return folder


def linked_caches(variables: Mapping[str, str]) -> list[Path]:
    """Return the user's own caches to which a project's cache folder links."""
    user_cache = Path(variables.get("XDG_CACHE_HOME") or command_home(variables) / ".cache")
    return [user_cache / name for name in _LINKED_CACHES]


def _remove_unused_caches(parent: Path) -> None:
    for folder in parent.iterdir():
        with suppress(OSError):
            is_cache = "-" not in folder.name
            if is_cache and folder.stat().st_mtime < time.time() - _KEEP_UNUSED_SECONDS:
                remove_tree(f"{folder}-overlays")
                remove_tree(f"{folder}-settings")
                remove_tree(str(folder))


def with_java_options(env: Mapping[str, str], variable: str, properties: Mapping[str, str]) -> dict[str, str]:
    """Return the variables with system properties added to one such as MAVEN_OPTS, where the last value counts."""
    result = dict(env)
    for name, value in properties.items():
        target = variable
        option = f"-D{name}={value}"
        if " " in value:  # Maven's script splits at any space. Java reads quotes here, but prints the variable.
            target = "JDK_JAVA_OPTIONS"
            option = f'"{option}"'
        result[target] = f"{result.get(target, '')} {option}".lstrip()
    return result


def command_home(variables: Mapping[str, str]) -> Path:
    """Return the home folder that a command sees, which may not be that of LCA's own process."""
    return Path(variables.get("HOME") or Path.home())
