"""Checks a request's body against the types of the official `openai` and `anthropic` packages.

pydantic would pass unknown keys, and would not look into the SDKs' `Iterable` fields.
"""

import collections.abc
import types
from functools import cache
from typing import Annotated, Any, Literal, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


def sdk_type(request):
    if request.path.endswith("/messages"):
        from anthropic.types.message_create_params import MessageCreateParams

        return MessageCreateParams
    if request.path.endswith("/responses"):
        from openai.types.responses.response_create_params import ResponseCreateParams

        return ResponseCreateParams
    from openai.types.chat.completion_create_params import CompletionCreateParams

    return CompletionCreateParams


def violations(value, expected, where="body"):
    """List what is wrong with the value. Of a union's members, the one with the fewest faults counts."""
    origin = get_origin(expected)
    arguments = get_args(expected)
    if expected in (Any, object):
        return []
    if origin in (Required, Annotated):
        return violations(value, arguments[0], where)
    if origin in (Union, types.UnionType):
        return min((violations(value, member, where) for member in arguments), key=len)
    if origin is Literal:
        fits = any(value == each and type(value) is type(each) for each in arguments)
    elif is_typeddict(expected):
        fits = isinstance(value, dict)
        if fits:
            return _field_violations(value, expected, where)
    elif origin is dict:
        fits = isinstance(value, dict)
    elif origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        fits = isinstance(value, list)
        if fits:
            return [found for at, item in enumerate(value) for found in violations(item, arguments[0], f"{where}.{at}")]
    else:
        fits = type(value) is expected or (expected is float and type(value) is int)
    return [] if fits else [f"{where}: {str(value)[:60]} is no {str(expected)[:80]}"]


@cache
def _fields(typed_dict):
    return get_type_hints(typed_dict, include_extras=True)


def _field_violations(value, typed_dict, where):
    fields = _fields(typed_dict)
    found = [f"{where}.{key}: unknown" for key in value if key not in fields]
    for key, expected in fields.items():
        if key in value:
            found += violations(value[key], expected, f"{where}.{key}")
        elif get_origin(expected) is Required:
            found.append(f"{where}.{key}: missing")
    return found
