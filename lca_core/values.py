"""Dataclasses that are cheap to define."""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def mutable(cls: type[T]) -> type[T]:
    """For a thing that changes, and so is equal only to itself."""
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or one is made from its signature.
    made: Any = dataclass(cls, slots=True, repr=False, eq=False)
    made.__repr__ = _shown
    return made  # type: ignore[no-any-return]


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """A frozen dataclass with slots, except that it is mypy that refuses an assignment.

    `dataclass(frozen=True)` compiles six methods for each class, which for all of ours is a quarter of the start.
    Only the public classes pay for that.
    """
    made: Any = mutable(cls)
    key = attrgetter("__class__", *(each.name for each in fields(made) if each.compare))
    made.__eq__ = lambda self, other: key(self) == key(other) if type(other) is type(self) else NotImplemented
    made.__hash__ = lambda self: hash(key(self))
    return made  # type: ignore[no-any-return]


def _shown(record: Any) -> str:
    parts = (f"{each.name}={getattr(record, each.name)!r}" for each in fields(record) if each.repr)
    return f"{type(record).__qualname__}({', '.join(parts)})"
