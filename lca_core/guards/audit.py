"""The audit log: one chain of records, each holding the hash of the one before, shared by every LCA process.

A head file outside the log's folder names the last record, which is how a cut-off end shows. It is also the lock.
"""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from lca_core.config.home import append_private, lca_home, private_folder
from lca_core.disk import locked
from lca_core.protocol.errors import StorageError, describe_error, storage_hint

VERSION = 1
_FILE_BYTES = 16 * 1024 * 1024
_LONGEST_TEXT = 4_000
_HEAD_BYTES = 200
_HASH_FIELD = b',"hash":"'
_JSON = json.JSONEncoder(separators=(",", ":"))


class _Head(NamedTuple):
    seq: int = 0
    hash: str = ""
    file: int = 1
    size: int = 0


@dataclass(frozen=True, slots=True)
class AuditVerification:
    records: int
    problem: str = ""

    def __str__(self) -> str:
        return (
            f"The audit log is broken: {self.problem}"
            if self.problem
            else f"All {self.records:,} audit records verify."
        )


class AuditLog:
    def __init__(self, redact: Callable[[str], str] = str) -> None:
        self._redact = redact
        self._home = lca_home()
        self._head = self._home / "audit.head"
        self._last = _Head()
        """The head that this one wrote last. It is still the head unless another has written since."""

    def record(self, kind: str, **fields: Any) -> None:
        """Raises StorageError: what cannot be recorded should not go on."""
        fields = {"at": time.time_ns() // 1_000_000, "kind": kind} | {
            name: self._cleaned(value) for name, value in fields.items()
        }
        try:
            try:
                self._append(fields)
            except FileNotFoundError:
                private_folder("audit")
                self._append(fields)
        except OSError as error:
            raise StorageError(
                f"Cannot write the audit log in {self._home}: {describe_error(error)}.", storage_hint(error)
            ) from error

    def _cleaned(self, value: Any) -> Any:
        if isinstance(value, str):
            text = self._redact(value)
            return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}[... of {len(text)} characters]"
        if isinstance(value, dict):
            return {self._redact(key): self._cleaned(item) for key, item in value.items()}
        return [self._cleaned(item) for item in value] if isinstance(value, list | tuple) else value

    def _append(self, fields: dict[str, Any]) -> None:
        with locked(self._head) as descriptor:
            head = self._last if (saved := _read(descriptor)) == _spelled(self._last) else _parsed(saved)
            # Beside older files a new head begins a second chain, so a deleted one stays visible.
            head = head or _write_head(descriptor, _Head(file=max(_files(self._home), default=0) + 1))
            head = _caught_up(self._home, head)
            if head.size > _FILE_BYTES:
                head = _write_head(descriptor, head._replace(file=head.file + 1, size=0))
            body = _JSON.encode({"version": VERSION, "seq": head.seq + 1, "prev": head.hash, **fields})[:-1].encode()
            digest = hashlib.sha256(body).hexdigest()
            size = append_private(_path(self._home, head.file), body + _HASH_FIELD + digest.encode() + b'"}\n')
            self._last = _write_head(descriptor, _Head(head.seq + 1, digest, head.file, size))


def verify() -> AuditVerification:
    home = lca_home()
    try:
        with locked(private_folder() / "audit.head") as descriptor:
            head = _parsed(_read(descriptor))
            sizes = {number: _path(home, number).stat().st_size for number in _files(home)}
        return _verify(home, head, sizes)
    except OSError as error:
        raise StorageError(f"Cannot read the audit log in {home}: {describe_error(error)}.") from error


def _verify(home: Path, head: _Head | None, sizes: dict[int, int]) -> AuditVerification:
    seq, previous = 0, ""
    for number, size in sizes.items():
        with _path(home, number).open("rb") as file:
            *lines, torn = file.read(size).split(b"\n")
        # A crash can tear a record that the head does not name yet. Anywhere else, that is damage.
        if torn and not (head and number == head.file and size - len(torn) >= head.size):
            lines.append(torn + b" ")
        for index, line in enumerate(lines, 1):
            digest, why = _checked(line, seq + 1, previous)
            if not why and head and head.seq == seq + 1 and head.hash != digest:
                why = "it is not the record that was written last"
            if why:
                return AuditVerification(seq, f"record {seq + 1} ({_path(home, number)}, line {index}): {why}.")
            seq, previous = seq + 1, digest
    if head is None and seq:
        return AuditVerification(
            seq, f"{home / 'audit.head'} is missing or damaged, so records after {seq} may be gone."
        )
    if head and seq < head.seq:
        return AuditVerification(
            seq, f"record {seq + 1} is missing: the log has been cut off, and should run to {head.seq}."
        )
    return AuditVerification(seq)


def _checked(line: bytes, seq: int, previous: str) -> tuple[str, str]:
    """A line's hash, and why it is not the record `seq`, if it is not."""
    body, _, rest = line.rpartition(_HASH_FIELD)
    digest = hashlib.sha256(body).hexdigest()
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        if rest == digest.encode() + b'"}':
            record = json.loads(line)
            if record["seq"] != seq:
                return digest, f"it is missing, and record {record['seq']} stands in its place"
            return digest, "" if record["prev"] == previous else "it does not follow from the one before"
    return digest, "it has been changed or cut"


def _caught_up(home: Path, head: _Head) -> _Head:
    """Take in a record whose writer died before it could move the head, and drop one that it left half written."""
    path = _path(home, head.file)
    try:
        size = os.path.getsize(path)
    except FileNotFoundError:
        return head
    if size > head.size:
        with path.open("r+b") as file:
            file.seek(head.size)
            *lines, torn = file.read().split(b"\n")
            for line in lines:
                digest, why = _checked(line, head.seq + 1, head.hash)
                head = head if why else head._replace(seq=head.seq + 1, hash=digest)
            if torn and not lines:
                file.truncate(head.size)
    return head


def _read(descriptor: int) -> bytes:
    os.lseek(descriptor, 0, os.SEEK_SET)
    return os.read(descriptor, _HEAD_BYTES)


def _parsed(data: bytes) -> _Head | None:
    try:
        saved = json.loads(data.decode())
        if saved["version"] > VERSION:
            raise StorageError("The audit log was written by a newer LCA.", "Update LCA. It has been left as it is.")
        head = _Head(*(saved[name] for name in _Head._fields))
        counts = all(type(number) is int and 0 <= number < 10**15 for number in (head.seq, head.file, head.size))
        return head if counts and re.fullmatch("(?:[0-9a-f]{64})?", head.hash) else None
    except (ValueError, KeyError, TypeError):
        return None


def _write_head(descriptor: int, head: _Head) -> _Head:
    # One small write in place, which a kill cannot split.
    os.lseek(descriptor, 0, os.SEEK_SET)
    os.write(descriptor, _spelled(head))
    return head


def _spelled(head: _Head) -> bytes:
    fields = f'"seq":{head.seq},"hash":"{head.hash}","file":{head.file},"size":{head.size}'
    return f'{{"version":{VERSION},{fields}}}'.encode().ljust(_HEAD_BYTES)


def _files(home: Path) -> list[int]:
    return sorted(int(path.stem) for path in (home / "audit").glob("[0-9]" * 6 + ".jsonl"))


@lru_cache(maxsize=1)
def _path(home: Path, number: int) -> Path:
    return home / "audit" / f"{number:06}.jsonl"
