"""Parse the calls that follow a marker in the text: JSON, Python, or an XML-like element for each argument."""

import re
from typing import Any

from lca_core.llm.parsing import formats, literals
from lca_core.llm.parsing.formats import ElementSyntax
from lca_core.llm.parsing.literals import MalformedError, TruncatedError, skip_pattern, skip_space
from lca_core.llm.parsing.markers import MarkupMatch, markers
from lca_core.llm.parsing.offered_tools import OfferedTools, convert_to_schema_type
from lca_core.protocol.messages import Json

RawCall = tuple[str, Any]
"""A tool's name and its arguments, as the model wrote them."""

_MAX_OBJECTS = 200
_JSON_LOOKAHEAD = 100
_NAME_LOOKAHEAD = 200
_CUT_TAG_LENGTH = 8
"""A `</` within this many characters of the end of the text may be a closing tag that was cut off."""
_METADATA_KEYS = {"id", "type", "index", "tool_call_id"}
_SCHEMA_BY_STRING_ATTRIBUTE = {"true": {"type": "string"}, "false": {"type": "object"}}

_CALL_CLOSER = re.compile(formats.CALL_CLOSER)
_CALL_CLOSERS = re.compile(rf"(?:[\s}}]*+(?:{formats.CALL_CLOSER}))*+")
_CLOSING_FENCE = re.compile(r"\s*```(?!\w)")
_BEFORE_NEXT_OBJECT = re.compile(r"""\s*+[;,]?\s*+(?=\{\s*["']?(?:name|tool|type|function))""")
_PYTHON_FUNCTION = re.compile(r"[\s,;]*+(?P<print>print\()?(?P<name>[\w.-]+)(?=\()")
_STRAY_CALL_END = re.compile(rf"""["']\s*+\}}|{formats.CALL_CLOSER}""")
_STRAY_ELEMENT_END = re.compile("|".join(syntax.closer for syntax in formats.ELEMENT_SYNTAXES))
_NAME_FIELD = re.compile(rf"""["']?(?:{"|".join(formats.NAME_KEYS)})["']?\s*:\s*["']([^"'\n]{{1,100}})["']""")


def read_calls(text: str, match: MarkupMatch, tools: OfferedTools, in_fence: bool) -> tuple[list[RawCall], int]:
    """Return the calls that follow `match`, and the offset at which their markup ends. Raises MalformedError.

    `in_fence` is true if the matched text opened a code fence.
    """
    position = match.end
    fence = formats.OPENING_FENCE.match(text, position)
    if fence:
        position = fence.end()
        in_fence = True
    position = skip_space(text, position)
    if match.tool_name:
        arguments, position = _read_arguments(text, position, tools.get_properties(match.tool_name))
        calls = [(match.tool_name, arguments)]
    elif text[position : position + _JSON_LOOKAHEAD].lstrip("[ \t\r\n").startswith("{"):
        calls, position = _read_json_calls(text, position, match.markup.explicit)
    else:
        calls, position = _read_python_calls(text, position)
    if in_fence:
        position = skip_pattern(_CLOSING_FENCE, text, position)
    return calls, _skip_closers(text, position)


def guess_name(text: str, match: MarkupMatch) -> str:
    """Return the tool name of a call that cannot be read, or "" if it shows none."""
    if match.name_hint:
        return match.name_hint
    field = _NAME_FIELD.search(text, match.end, match.end + _NAME_LOOKAHEAD)
    return field[1] if field else ""


def has_body(text: str, match: MarkupMatch) -> bool:
    """Return whether something like arguments follows `match`, or a closing tag comes later."""
    if text.startswith(("{", "[", "(", "<"), skip_space(text, match.end)):
        return True
    return bool(_CALL_CLOSER.search(text, match.end))


def _skip_closers(text: str, start: int) -> int:
    """Return the offset after the closing tags of a call. Raises MalformedError if the call seems to end again later.

    That happens when an unescaped quote or tag in a value made the call appear to end early.
    """
    end = skip_pattern(_CALL_CLOSERS, text, start)
    stray_pattern = _STRAY_ELEMENT_END if end > start else _STRAY_CALL_END
    next_marker = markers(with_tools=True).find_next(text, end)
    stray = stray_pattern.search(text, end, next_marker)
    if stray:
        snippet = text[end : stray.end()][: literals.MAX_SNIPPET_LENGTH]
        raise MalformedError(f"unexpected {snippet!r} after their end")
    return end


def _read_arguments(text: str, start: int, properties: Json) -> tuple[Any, int]:
    if _CALL_CLOSER.match(text, start):
        return {}, start
    for syntax in formats.ELEMENT_SYNTAXES:
        if re.compile(syntax.opener).match(text, start):
            return _read_elements(text, start, syntax, properties)
    if text.startswith("<", start) and text.find("</", start, len(text) - _CUT_TAG_LENGTH) < 0:
        raise TruncatedError
    if text.startswith("(", start):
        return literals.read_keywords(text, start)
    return literals.read(text, start)


def _read_elements(text: str, position: int, syntax: ElementSyntax, properties: Json) -> tuple[Json, int]:
    opener = re.compile(syntax.opener)
    arguments: Json = {}
    while element := opener.match(text, position):
        value_end, position = _find_element_end(text, element.end(), syntax)
        value = text[element.end() : value_end]
        if syntax.strip_line_breaks:
            value = _strip_line_breaks(value)
        key = element["key"]
        if key in arguments:
            raise MalformedError(f"{key} is given twice")
        string_attribute = element.groupdict().get("string") or ""
        schema = properties.get(key) or _SCHEMA_BY_STRING_ATTRIBUTE.get(string_attribute)
        arguments[key] = convert_to_schema_type(value, schema)
    return arguments, position


def _strip_line_breaks(value: str) -> str:
    """Remove one line break from each end of a value that begins with one."""
    for line_break in ("\r\n", "\n"):
        if value.startswith(line_break):
            return value.removeprefix(line_break).removesuffix(line_break)
    return value


def _find_element_end(text: str, start: int, syntax: ElementSyntax) -> tuple[int, int]:
    """Return where a value ends and where the next tag begins. Values are not escaped, so they may contain tags."""
    opener = re.compile(syntax.opener)
    depth = 0
    for tag in re.compile(f"{syntax.opener}|(?P<closer>{syntax.closer})").finditer(text, start):
        if not tag["closer"]:
            depth += 1
        elif depth:
            depth -= 1
        else:
            next_tag = skip_space(text, tag.end())
            if opener.match(text, next_tag) or _CALL_CLOSER.match(text, next_tag):
                return tag.start(), next_tag
    closers = list(_CALL_CLOSER.finditer(text, start))
    if closers and closers[-1].end() == len(text.rstrip()):
        raise MalformedError("a parameter is not closed")
    raise TruncatedError


def _read_json_calls(text: str, position: int, explicit: bool) -> tuple[list[RawCall], int]:
    calls: list[RawCall] = []
    for _ in range(_MAX_OBJECTS):
        value, position = literals.read(text, position)
        if isinstance(value, dict) and len(value) == 1:
            value = value.get("tool_calls") or value.get("tool_call") or value
        items = value if isinstance(value, list) else [value]
        calls += [_split_name_and_arguments(item, explicit) for item in items]
        separator = _BEFORE_NEXT_OBJECT.match(text, position)
        if not separator:
            break
        position = separator.end()
    return calls, position


def _split_name_and_arguments(item: Any, explicit: bool) -> RawCall:
    """Interpret a JSON object as a call. Only in explicit markup may the arguments stand beside the name."""
    if not isinstance(item, dict):
        raise MalformedError("the call is not an object")
    if isinstance(item.get("function"), dict):
        item = item["function"]
    name_key = next((key for key in formats.NAME_KEYS if isinstance(item.get(key), str)), "")
    name = item.get(name_key, "")
    rest = {key: value for key, value in item.items() if key != name_key}
    arguments_key = next((key for key in formats.ARGUMENT_KEYS if key in rest), None)
    if arguments_key and rest.keys() - _METADATA_KEYS == {arguments_key}:
        return name, rest[arguments_key]
    if arguments_key in ("arguments", "parameters") or not explicit:
        raise MalformedError('a call has a "name", its "arguments" and nothing else')
    return name, rest


def _read_python_calls(text: str, position: int) -> tuple[list[RawCall], int]:
    """Read calls of the form `name(key=value)`. They may be in a list, and each may be inside `print()`."""
    is_list = text.startswith("[", position)
    if is_list:
        position += 1
    calls: list[RawCall] = []
    while function := _PYTHON_FUNCTION.match(text, position):
        arguments, position = literals.read_keywords(text, function.end())
        if function["print"] and text.startswith(")", position):
            position += 1
        calls.append((function["name"], arguments))
    if calls and not is_list:
        return calls, position
    if text.startswith(",", position):
        position += 1
    position = skip_space(text, position)
    if calls and text.startswith("]", position):
        return calls, position + 1
    if text.find("]", position) < 0:
        raise TruncatedError
    raise MalformedError("this is no list of calls")
