"""Lists what the secret and injection detectors find in checkouts: `python bench/false_hits.py REPO...`."""

import argparse
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from lca_core.guards.injection import find_injection
from lca_core.guards.secret_patterns import find_secrets


def text_files(repository: Path) -> Iterator[tuple[str, str]]:
    """The name and text of each UTF-8 file: those that git tracks, or all in a folder that is no checkout."""
    if (repository / ".git").exists():
        listing = subprocess.run(["git", "ls-files", "-z"], cwd=repository, capture_output=True, check=True)
        paths = [repository / name for name in listing.stdout.decode(errors="surrogateescape").split("\0")]
    else:
        paths = sorted(repository.rglob("*"))
    for path in paths:
        if path.is_symlink() or not path.is_file():
            continue
        try:
            text = path.read_bytes().decode()
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            yield path.relative_to(repository).as_posix(), text


def report(repository: Path) -> None:
    files = lines = size = secrets = injections = 0
    secret_seconds = injection_seconds = 0.0
    print(repository)
    for name, text in text_files(repository):
        files, lines, size = files + 1, lines + len(text.splitlines()), size + len(text)
        began = time.process_time()
        spans = find_secrets(text)
        between = time.process_time()
        description = find_injection(text)
        secret_seconds += between - began
        injection_seconds += time.process_time() - between
        secrets, injections = secrets + len(spans), injections + bool(description)
        for start, end in spans:
            before = text[max(0, start - 40) : start].rpartition("\n")[2].lstrip()
            print(f"  secret     {name}:{line_of(text, start)}  {before!r} {text[start:end][:60]!r}")
        if description:
            print(f"  injection  {name}:{first_line_with(text, description)}  {description}")
    print(f"  {files} files, {lines} lines, {size / 1e6:.1f} MB")
    for label, hits, seconds in ("secrets", secrets, secret_seconds), ("injection", injections, injection_seconds):
        print(f"  {label}: {hits} hits, {seconds:.2f} s of CPU, {seconds * 1e8 / max(size, 1):.2f} ms per 100 kB")


def line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def first_line_with(text: str, description: str) -> int:
    """The line on which the hit ends, found by bisection because `find_injection` gives no place."""
    lines = text.split("\n")
    low, high = 1, len(lines)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if find_injection("\n".join(lines[:middle])) == description else (middle + 1, high)
    return low


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", metavar="REPO", type=Path, nargs="+")
    repositories = parser.parse_args().repositories
    if missing := [str(path) for path in repositories if not path.is_dir()]:
        parser.error(f"not a folder: {', '.join(missing)}")
    for repository in repositories:
        report(repository)


if __name__ == "__main__":
    main()
