"""What a confined command may do, and how a back end starts one."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True, slots=True)
class SandboxRules:
    """Every path exists, and has its symlinks resolved."""

    root: Path
    env: dict[str, str]
    writable: tuple[Path, ...] = ()
    """Besides the root."""
    hidden: tuple[Path, ...] = ()
    own: Path | None = None
    """A writable folder for caches, which lies inside a hidden one."""
    overlaid: tuple[Path, ...] = ()
    """Package stores that should seem writable, with the changes going to `own`."""
    pinned: tuple[Path, ...] = ()
    """Writable folders that must not be renamed, since that would free what is locked inside them."""
    locked: tuple[Path, ...] = ()
    network: bool = False
    ports: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    descriptors: tuple[int, ...] = ()
    supervised: bool = False
    """The process ends all its descendants before it exits, and dies with LCA."""
    attend: Callable[[], Awaitable[None]] | None = None
    """Runs beside the command, and is cancelled at its end."""
    false_start: Callable[[str], bool] = lambda output: False
    """Whether this first output means that the command never began, and that another launch may work."""
    lifeline: bool = False
    """Although supervised, it would outlive an LCA that was killed while it started. Killing its group ends all."""


class Backend(Protocol):
    name: str
    locks: bool
    """Whether it can hide files, or make them read-only, inside a writable folder."""

    def launch(self, argv: list[str], rules: SandboxRules) -> AbstractContextManager[Launch]: ...

    def __hash__(self) -> int: ...
