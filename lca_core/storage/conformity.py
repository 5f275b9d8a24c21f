"""Whether what was read from a file has the types that its dataclass states. pydantic is too slow to import."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints, is_typeddict

T = TypeVar("T")


def conforming(made: T) -> T:
    """Raises TypeError."""
    kind: Any = type(made)
    if not _test(kind)(made):
        raise TypeError(kind.__name__)
    return made


@cache
def _test(kind: Any) -> Callable[[Any], bool]:
    origin, inside = get_origin(kind), get_args(kind)
    if origin is Literal:
        return lambda value: value in inside
    if origin is UnionType:
        return lambda value: any(_test(each)(value) for each in inside)
    if origin is list:
        return lambda value: isinstance(value, list) and all(map(_test(inside[0]), value))
    if is_typeddict(kind):
        keys = [(key, _test(each)) for key, each in get_type_hints(kind).items()]
        return lambda value: isinstance(value, dict) and all(key in value and fits(value[key]) for key, fits in keys)
    if is_dataclass(kind):
        hints = get_type_hints(kind)
        names = [(field.name, _test(hints[field.name])) for field in fields(kind)]
        return lambda value: all(fits(getattr(value, name)) for name, fits in names)
    if kind in (int, float):
        numbers, most = (int, 2**63) if kind is int else ((int, float), 1e308)
        return lambda value: isinstance(value, numbers) and abs(value) < most
    return lambda value: isinstance(value, origin or kind)
