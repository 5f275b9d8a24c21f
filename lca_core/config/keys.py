"""Keys and tokens that are in no settings file: in the system keyring, in an owner-only file, or behind a command."""

import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from lca_core.config.home import lca_home, private_folder, read_table, restrict, table_modified_time, write_table
from lca_core.config.value_types import credential
from lca_core.disk import locked
from lca_core.protocol.editor import SOCKET_VARIABLES
from lca_core.protocol.errors import SettingsError, StorageError, UsageError, describe_error
from lca_core.protocol.messages import Json

FILE = "keys.json"
_LOCK_FILE = "keys.lock"
_KEYRING_SERVICE = "lca"
_COMMAND_SECONDS = 120
_MAX_ERROR_LENGTH = 300
_CLOUD_KEY_PREFIXES = ("sk-ant-", "sk-proj-", "sk-svcacct-", "sk-or-", "AIza", "gsk_", "xai-")
_CLOUD_DOMAINS = (
    "amazonaws.com",
    "anthropic.com",
    "azure.com",
    "cerebras.ai",
    "cohere.ai",
    "cohere.com",
    "deepinfra.com",
    "deepseek.com",
    "fireworks.ai",
    "googleapis.com",
    "groq.com",
    "huggingface.co",
    "mistral.ai",
    "ollama.com",
    "openai.com",
    "openrouter.ai",
    "perplexity.ai",
    "together.ai",
    "together.xyz",
    "x.ai",
)


@dataclass(frozen=True, slots=True)
class KeySource:
    """Where a key will come from. Two sources are equal only if they should give the same key."""

    command: str = ""
    provider: str = ""
    """The name that the key is stored under, if there is no command."""
    modified_time: int = 0
    variables: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The environment of the command."""

    def fetch(self) -> str:
        """Return the key. It may block until the user unlocks something. Raises SettingsError."""
        if self.command:
            return _run_key_command(self.command, self.variables)
        try:
            # Other programs can write to the file and to the keyring.
            return credential(_read_stored_key(self.provider))
        except ValueError as error:
            raise SettingsError(
                f"The stored {self.provider} key is wrong: {error}.", f"Run `lca key set {self.provider}`."
            ) from None


def find_source(command: str, names: Iterable[str], url: str, variables: Mapping[str, str]) -> KeySource | None:
    """Return the command if there is one, else the first key that is stored under one of `names` for this server."""
    if command:
        return KeySource(command, variables=variables)
    table = read_table(FILE)
    for name in names:
        if table.get(name, {}).get("server") in ("", _origin(url)):
            return KeySource(provider=name, modified_time=table_modified_time(FILE))
    return None


def store(provider: str, url: str, key: str) -> str:
    """Store a key for the server at `url`, or for any server if that is empty. Return a message that says where."""
    try:
        key = credential(key)
    except ValueError as error:
        raise UsageError(f"The key was not stored: {error}.") from None
    if not key:
        raise UsageError("The key is empty, so nothing was stored.")
    with _write_lock():
        is_in_keyring = _write_entry(provider, url, key)
    if is_in_keyring:
        place = "the system keyring"
    else:
        place = f"{lca_home() / FILE}, which only you can read (no keyring was found)"
    server = f" for {_origin(url)}" if url else ""
    return f"The {provider} key{server} is stored in {place}."


def delete_key(provider: str) -> None:
    """Delete a provider's stored key, if it has one."""
    with _write_lock():
        _delete_entry(provider)


def read_secret(name: str) -> str | None:
    """Return what is stored under a name, or None if there is nothing or the keyring does not give it. It may block."""
    entry = read_table(FILE).get(name)
    if entry is None:
        return None
    secret = entry.get("key")
    if not secret:
        with suppress(Exception):
            import keyring

            secret = keyring.get_password(_KEYRING_SERVICE, name)
    return str(secret) if secret else None


def replace_secret(name: str, url: str, expected: str | None, secret: str | None) -> bool:
    """Store a secret for the server at `url`, or delete it, if `expected` is what is stored. Return whether it was.

    No other LCA process can write in between. It may block. Raises StorageError.
    """
    with _write_lock():
        if read_secret(name) != expected:
            return False
        if secret is None:
            _delete_entry(name)
        else:
            _write_entry(name, url, secret)
        return True


def is_for_cloud(key: str, url: str) -> bool:
    """Return whether the key's shape or the server's address is that of a known cloud provider."""
    if key.startswith(_CLOUD_KEY_PREFIXES):
        return True
    host = urlsplit(url).hostname or ""
    return any(host == domain or host.endswith(f".{domain}") for domain in _CLOUD_DOMAINS)


def _origin(url: str) -> str:
    if not url:
        return ""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


@contextmanager
def _write_lock() -> Iterator[None]:
    path = private_folder() / _LOCK_FILE
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(path))
        except OSError as error:
            raise StorageError(f"Cannot lock {path}: {describe_error(error)}.") from error
        yield


def _write_entry(name: str, url: str, secret: str) -> bool:
    """Store a secret, and return whether it is in the keyring."""
    table = read_table(FILE)
    entry: Json = {"server": _origin(url)}
    is_in_keyring = _store_in_keyring(name, secret)
    if not is_in_keyring:
        entry["key"] = secret
    restrict(lca_home() / FILE, 0o600)  # A write keeps the mode of a file that was copied here.
    write_table(FILE, table | {name: entry})
    return is_in_keyring


def _delete_entry(name: str) -> None:
    table = read_table(FILE)
    entry = table.pop(name, None)
    if entry is not None and "key" not in entry:
        with suppress(Exception):
            import keyring

            keyring.delete_password(_KEYRING_SERVICE, name)
    write_table(FILE, table)


def _store_in_keyring(provider: str, key: str) -> bool:
    # Each keyring back end fails in its own way, and any failure means that there is none to use.
    try:
        import keyring

        keyring.set_password(_KEYRING_SERVICE, provider, key)
        return keyring.get_password(_KEYRING_SERVICE, provider) == key
    except Exception:
        return False


def _read_stored_key(provider: str) -> str:
    key = read_secret(provider)
    if not key:
        raise SettingsError(
            f"The system keyring did not give the {provider} key.", f"Unlock it, or `lca key set {provider}`."
        )
    return key


def _run_key_command(command: str, variables: Mapping[str, str]) -> str:
    try:
        # In the home folder, so that the project cannot supply the program.
        result = subprocess.run(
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
        first_line = result.stdout.decode(errors="replace").strip().partition("\n")[0]
        key = credential(first_line)
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise SettingsError(f"apiKeyCommand failed: {describe_error(error)}.") from None
    if result.returncode or not key:
        reason = result.stderr.decode(errors="replace").strip()[-_MAX_ERROR_LENGTH:] or "it printed no key"
        raise SettingsError(f"apiKeyCommand failed with exit status {result.returncode}: {reason}")
    return key
