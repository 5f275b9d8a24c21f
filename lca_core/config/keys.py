"""API keys that are in no settings file: in the system keyring, in an owner-only file, or behind a command."""

import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from lca_core.config.home import lca_home, read_table, write_table
from lca_core.config.schema import credential
from lca_core.protocol.editor import SOCKET_VARIABLES
from lca_core.protocol.errors import SettingsError, UsageError, describe_error
from lca_core.protocol.messages import Json

FILE = "keys.json"
_SERVICE = "lca"
_COMMAND_SECONDS = 120
_CLOUD_KEYS = ("sk-ant-", "sk-proj-", "sk-svcacct-", "sk-or-", "AIza", "gsk_", "xai-")
_CLOUD_HOSTS = (
    *("openai.com", "anthropic.com", "googleapis.com", "azure.com", "amazonaws.com", "openrouter.ai", "groq.com"),
    *("mistral.ai", "deepseek.com", "x.ai", "together.xyz", "together.ai", "fireworks.ai", "cerebras.ai"),
    *("perplexity.ai", "cohere.ai", "cohere.com", "huggingface.co", "deepinfra.com", "ollama.com"),
)


def is_for_cloud(key: str, url: str) -> bool:
    host = "." + (urlsplit(url).hostname or "")
    return key.startswith(_CLOUD_KEYS) or host.endswith(tuple("." + name for name in _CLOUD_HOSTS))


def store(provider: str, url: str, key: str) -> str:
    """Keep a key for the server at `url`, or for any if that is empty. Says where it went."""
    try:
        key = credential(key)
    except ValueError as error:
        raise UsageError(f"The key was not stored: {error}.") from None
    if not key:
        raise UsageError("The key is empty, so nothing was stored.")
    entry: Json = {"server": _origin(url)}
    # Each keyring back end fails in its own way, and any failure means that there is none to use.
    try:
        import keyring

        keyring.set_password(_SERVICE, provider, key)
        kept = keyring.get_password(_SERVICE, provider) == key
    except Exception:
        kept = False
    write_table(FILE, read_table(FILE) | {provider: entry if kept else entry | {"key": key}})
    place = "the system keyring" if kept else f"{lca_home() / FILE}, which only you can read (no keyring was found)"
    return f"The {provider} key{url and ' for ' + _origin(url)} is stored in {place}."


def forget(provider: str) -> None:
    table = read_table(FILE)
    if "key" not in table.pop(provider, {"key": ""}):
        with suppress(Exception):
            import keyring

            keyring.delete_password(_SERVICE, provider)
    write_table(FILE, table)


@dataclass(frozen=True, slots=True)
class Source:
    """Where a key will come from. Two are equal only if they should give the same key."""

    command: str = ""
    stored_as: str = ""
    stored_at: int = 0
    variables: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The environment of the command."""

    def fetch(self) -> str:
        """It may wait for the user to unlock something, so keep it off the event loop."""
        if self.command:
            return _from_command(self.command, self.variables)
        try:
            return credential(self._stored())  # Other programs can write to both places.
        except ValueError as error:
            raise SettingsError(
                f"The stored {self.stored_as} key is wrong: {error}.", f"Run `lca key set {self.stored_as}`."
            ) from None

    def _stored(self) -> str:
        if key := read_table(FILE).get(self.stored_as, {}).get("key"):
            return str(key)
        with suppress(Exception):
            import keyring

            if key := keyring.get_password(_SERVICE, self.stored_as):
                return key
        raise SettingsError(
            f"The system keyring did not give the {self.stored_as} key.",
            f"Unlock it, or `lca key set {self.stored_as}`.",
        )


def source(command: str, names: Iterable[str], url: str, variables: Mapping[str, str]) -> Source | None:
    """The command if there is one, else the first key that is stored under one of `names` for this server."""
    if command:
        return Source(command, variables=variables)
    table = read_table(FILE)
    for name in names:
        if table.get(name, {}).get("server") in ("", _origin(url)):
            return Source("", name, last_stored())
    return None


def last_stored() -> int:
    """0 if no key ever was."""
    with suppress(OSError):
        return (lca_home() / FILE).stat().st_mtime_ns
    return 0


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return url and f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def _from_command(command: str, variables: Mapping[str, str]) -> str:
    try:
        # In the home folder, so that the project cannot supply the program.
        done = subprocess.run(
            command,
            shell=True,
            cwd=Path.home(),
            env={name: value for name, value in variables.items() if name not in SOCKET_VARIABLES},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_COMMAND_SECONDS,
            check=False,
        )
        # Password managers print notes below the secret.
        key = credential(done.stdout.decode(errors="replace").strip().partition("\n")[0])
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise SettingsError(f"apiKeyCommand failed: {describe_error(error)}.") from None
    if done.returncode or not key:
        why = done.stderr.decode(errors="replace").strip()[-300:] or "it printed no key"
        raise SettingsError(f"apiKeyCommand failed with exit status {done.returncode}: {why}")
    return key
