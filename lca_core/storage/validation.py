"""Type checks for data read from a file. pydantic is imported, and each schema built, only on first use."""

import operator
from dataclasses import fields
from functools import cache, reduce
from types import GenericAlias, UnionType
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin, get_type_hints, is_typeddict

from lca_core.protocol.messages import Json

if TYPE_CHECKING:
    from pydantic import TypeAdapter

MAX_INTEGER = 2**63
_MAX_FLOAT = 1e308


def validate_fields(dataclass_type: type, values: Json) -> None:
    """Raise ValueError if one of `values` does not have the type of its field in the dataclass."""
    _fields_adapter(dataclass_type).validate_python(values, strict=True)


@cache
def _fields_adapter(dataclass_type: type) -> "TypeAdapter[Any]":
    """Build the validator for a dataclass's fields. It allows missing ones, which the constructor checks."""
    from pydantic import TypeAdapter

    hints = get_type_hints(dataclass_type)
    field_types = {item.name: hints[item.name] for item in fields(dataclass_type)}
    return TypeAdapter(_dict_schema(dataclass_type.__name__, field_types, total=False))


def _dict_schema(name: str, field_types: dict[str, Any], total: bool) -> Any:
    # Before Python 3.12, pydantic refuses the standard library's TypedDict.
    from typing_extensions import TypedDict

    schemas = {key: _field_schema(hint) for key, hint in field_types.items()}
    return TypedDict(name, schemas, total=total)  # type: ignore[operator]


def _field_schema(hint: Any) -> Any:
    """Return the type with bounds on its numbers: NaN or a huge number would crash later arithmetic."""
    from pydantic import Field

    # A bool passes as a number, as it does in Python. Strict validation alone would refuse it.
    if hint is int:
        return Annotated[int, Field(gt=-MAX_INTEGER, lt=MAX_INTEGER)] | bool
    if hint is float:
        return Annotated[float, Field(gt=-_MAX_FLOAT, lt=_MAX_FLOAT, allow_inf_nan=False)] | bool
    if is_typeddict(hint):
        return _dict_schema(hint.__name__, get_type_hints(hint), total=True)
    if get_origin(hint) is list:
        return GenericAlias(list, _field_schema(get_args(hint)[0]))
    if get_origin(hint) is UnionType:
        return reduce(operator.or_, map(_field_schema, get_args(hint)))
    return hint
