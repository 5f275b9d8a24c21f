"""Finds the secrets that a file's name and format reveal."""

import re
from collections.abc import Iterator
from dataclasses import replace

from lca_core.guards.dotenv import env_secrets
from lca_core.guards.file_kinds import FileKind, Format, file_kind
from lca_core.guards.setting_names import is_password_name
from lca_core.guards.setting_syntax import find_settings, indented_block
from lca_core.guards.setting_values import Secrecy, Secret, find_value_secrets

MAX_SECRET_FILE_BYTES = 256 * 1024
"""In a larger file, only the values under password-like keys count."""

# `key` alone is an everyday name in data, so it counts only before a long value.
_PASSWORD_STEM = (
    rb"pass|pw|secret|token|auth(?!or\b|ors)|credential|salt|pepper|psk|_pat\b|identified|-[pua](?<=[ \"']-.)|--user"
    rb"|key(?:(?<=[a-z_.-]key)|\W{1,40}+\S{16})"
)
_KUBERNETES_SECRET = r"""\bkind"?:[ \t]*+["']?Secret\b"""
_KUBERNETES_DATA = (
    r"""(?m)^[ \t]*+(?P<key>(?:data|stringData):)[ \t]*+$|\b(?:data|stringData)"?:\s*+(?P<flow>\{[^{}]*+\})"""
)
_LOGIN_NAME = r"(?i)(?:user|username|db|database)$"


def file_secrets(name: str, text: str) -> list[Secret]:
    """Return the secrets in the text of the file `name`, which is its path in the project."""
    kind = file_kind(name)
    return secrets_of_kind(kind, text) if kind else []


def secrets_of_kind(kind: FileKind, text: str) -> list[Secret]:
    """Return the secrets in the text, or a part of the text, of a file of this kind."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if kind.format is Format.KEY and "-----BEGIN" in text and "OpenVPN" not in text:
        return []  # Its markers tell a private key from a certificate.
    if len(text) > MAX_SECRET_FILE_BYTES:
        if kind.format in (Format.DOTENV, Format.KEY, Format.TEXT):
            kind = replace(kind, format=Format.INI)
        kind = replace(kind, secrecy=Secrecy.PASSWORDS)
    if kind.format is Format.DOTENV:
        secrets = [*env_secrets(text), *connection_string_secrets(text)]
    elif kind.format in (Format.YAML, Format.CODE) and ("apiVersion" in text or re.search(_KUBERNETES_SECRET, text)):
        secrets = [*_find(text, kind.format, Secrecy.PASSWORDS), *_find_in_kubernetes_secrets(text, kind.format)]
    else:
        secrets = list(_find(text, kind.format, kind.secrecy))
    return _without_login_names(secrets, text, kind.format)


def _find(text: str, format: Format, secrecy: Secrecy) -> Iterator[Secret]:
    wants_all = secrecy is not Secrecy.PASSWORDS
    if not wants_all:
        text = _from_first_password_name(text)
    if not text:
        return
    for name, start, end, is_nested in find_settings(text, format, lambda name: wants_all or is_password_name(name)):
        yield from find_value_secrets(text, name, start, end, Secrecy.PASSWORDS if is_nested else secrecy)


def connection_string_secrets(text: str) -> Iterator[Secret]:
    """Yield the passwords that are a part of a value, in lines of the form `NAME=value`."""
    text = _from_first_password_name(text)
    for name, start, end, is_nested in find_settings(text, Format.INI, is_password_name):
        if is_nested:
            yield from find_value_secrets(text, name, start, end, Secrecy.PASSWORDS)


def _from_first_password_name(text: str) -> str:
    """Cut away the start of a text, up to the first line that may name a password. Most files have none."""
    first = re.search(_PASSWORD_STEM, text.encode("ascii", "replace").lower())
    return text[text.rfind("\n", 0, first.start()) + 1 :] if first else ""


def _find_in_kubernetes_secrets(text: str, format: Format) -> Iterator[Secret]:
    for document in re.split(r"(?m)^---", text):
        if not re.search(_KUBERNETES_SECRET, document):
            continue
        end = 0
        for data in re.finditer(_KUBERNETES_DATA, document):
            if data.start() >= end:
                start, end = data.span("flow") if data["flow"] else indented_block(document, data.start("key"))
                yield from _find(document[start:end], format, Secrecy.ALL_VALUES)


def _without_login_names(secrets: list[Secret], text: str, format: Format) -> list[Secret]:
    """Leave out a plain password that only repeats the name of its user or database, which is shown anyway."""
    if all(secret.is_distinctive for secret in secrets):
        return secrets
    logins = find_settings(text, Format.INI if format is Format.DOTENV else format, _is_login_name)
    names = {text[login.start : login.end] for login in logins if _is_login_name(login.name)}
    return [secret for secret in secrets if secret.is_distinctive or secret.value not in names]


def _is_login_name(name: str) -> bool:
    return bool(re.search(_LOGIN_NAME, name))
