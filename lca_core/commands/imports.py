"""The imports that a rewritten selection needs: finding them in a reply, and finding their place in the file."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_IMPORT = re.compile(
    r"import[\s({\"'*]"
    r"|from [\w.]+ import[\s(]"
    r"|#\s*(include|import)\s*[<\"]"
    r"|(pub )?use [\w\\:{]"
    r"|using (static )?[\w.]+( = [\w.<>]+)?;"
    r"|require(_relative|_once)?[ (][\"']"
    r"|(const|let|var|local) [\w{}\s,:]+= *require[ (]?[\"']"
)
_PREAMBLE = re.compile(
    r"#!|#.*coding[:=]|package [\w.]+|namespace [\w.\\]+;|<\?php|declare ?\(|[\"']use \w+[\"']"
    r"|#\s*(pragma once|ifndef |define \w+$)|//!"
)
"""Lines that must stay above the first import."""
_COMMENT = re.compile(r"#(?!\[)|//|--")
_LONG_TEXT = re.compile(r"(?P<docstring>[ru]?(\"\"\"|'''))|/\*|--\[\[", re.IGNORECASE)
_NAME_LIST = re.compile(r"(?P<head>[^({]*[({]|from \S+ import )(?P<names>[^(){}]*)(?P<tail>[)}].*|)", re.DOTALL)
_TERM = re.compile(r"\"[^\"]*\"|from [\w.]+|[\w./*]+(?:::|\\| as \w+)?")
"""A keyword, a module or a name in an import."""
_LONG_TEXT_ENDS = {"/*": "*/", "--[[": "]]"}


class _Statement(NamedTuple):
    start: int
    end: int
    is_import: bool


class ImportSection(NamedTuple):
    start: int
    end: int
    """If the file has no import, both are the place for the first."""


def is_only_imports(code: str) -> bool:
    lines = code.strip("\n").split("\n")
    return bool(code.strip()) and not any(line.strip() for line in split_leading(lines)[1])


def has_import(lines: Sequence[str]) -> bool:
    return any(_IMPORT.match(line.lstrip()) for line in lines)


def split_leading(lines: list[str]) -> tuple[list[str], list[str]]:
    """Split the unindented imports off the start of some code. Each is one text, which may have several lines."""
    imports = []
    index = 0
    while index < len(lines) and (_IMPORT.match(lines[index]) or not lines[index].strip()):
        end = _end_of_statement(lines, index)
        if lines[index].strip():
            imports.append("\n".join(lines[index:end]))
        index = end
    return (imports, lines[index:]) if imports else ([], lines)


def take_from(code: str, other_lines: Sequence[str]) -> tuple[str, list[str]]:
    """Return the code without the imports at its top, and those. What stands above them goes if the file has it."""
    lines = code.split("\n")
    section = find_section(lines)
    found, _ = split_leading(lines[section.start : section.end])
    rest = "\n".join(lines[section.end :]).lstrip("\n")
    if not found or not rest.strip():
        return code, []
    header = lines[: section.start]
    is_repeated = all(line in other_lines for line in header if line.strip())
    return "\n".join([rest] if is_repeated else [*header, rest]), found


def find_section(lines: Sequence[str]) -> ImportSection:
    """Find the imports at the top of a file, or the place for the first."""
    header = list(_header(lines))
    imports = [statement for statement in header if statement.is_import]
    if imports:
        return ImportSection(imports[0].start, imports[-1].end)
    place = header[-1].end if header else 0
    return ImportSection(place, place)


def missing_from(lines: Sequence[str], imports: Sequence[str]) -> list[str]:
    """Return the imports without the names that the file has. In several languages, to import one twice is an error."""
    starts = [index for index, line in enumerate(lines) if _IMPORT.match(line.removeprefix("\ufeff"))]
    present = [_terms("\n".join(lines[start : _end_of_statement(lines, start)])) for start in starts]
    missing = [_without_present_names(text, present) for text in imports]
    return [text for text in dict.fromkeys(missing) if text]


def add_to(lines: Sequence[str], imports: Sequence[str]) -> list[str]:
    """Return the file with the imports that it lacks. Its first one is set apart by blank lines."""
    result = list(lines)
    for text in missing_from(lines, imports):
        added = text.split("\n")
        section = find_section(result)
        if section.start != section.end:
            place = _place_among_imports(result, text)
        else:
            place = section.end
            before = [""] if place else []
            after = [""] if place < len(result) and result[place].strip() else []
            added = [*before, *added, *after]
        result[place:place] = added
    return result


def _terms(statement: str) -> list[str]:
    return _TERM.findall(statement.replace("'", '"'))


def _is_present(statement: str, present: Sequence[list[str]]) -> bool:
    terms = _terms(statement)
    return any(other[0] == terms[0] and set(terms) <= set(other) for other in present)


def _without_present_names(statement: str, present: Sequence[list[str]]) -> str:
    if _is_present(statement, present):
        return ""
    parts = _NAME_LIST.fullmatch(statement)
    if not parts:
        return statement
    head, names, tail = parts.groups()
    separator = "," if "," in names else "\n"
    listed = names.split(separator)
    kept = [name for name in listed if not (name.strip() and _is_present(f"{head} {name} {tail}", present))]
    if not "".join(kept).strip():
        return ""
    leading = names.removesuffix(names.lstrip())
    trailing = names.removeprefix(names.rstrip())
    return f"{head}{leading}{separator.join(kept).strip()}{trailing}{tail}"


def _place_among_imports(lines: Sequence[str], text: str) -> int:
    """Follow the import of the same form that sorts just before it, or else the last one of that form, or of any."""
    statements = [statement for statement in _header(lines) if statement.is_import]
    form = text.split()[0]
    alike = [statement for statement in statements if lines[statement.start].startswith(form)]
    earlier = [each for each in alike if lines[each.start] < text and "__future__" not in lines[each.start]]
    if earlier:
        return max(earlier, key=lambda statement: lines[statement.start]).end
    return (alike or statements)[-1].end


def _header(lines: Sequence[str]) -> Iterator[_Statement]:
    """Yield the imports before a file's first code, and all else there that a new import must follow."""
    index = 0
    while index < len(lines):
        line = lines[index].removeprefix("\ufeff")
        long_text = _LONG_TEXT.match(line)
        is_import = bool(_IMPORT.match(line))
        if long_text:
            end = _end_of_long_text(lines, index, long_text)
        elif is_import:
            end = _end_of_statement(lines, index)
        elif _PREAMBLE.match(line) or _COMMENT.match(line) or not line.strip():
            end = index + 1
        else:
            return
        # A comment with code right below it belongs to that code.
        stands_alone = bool(line.strip()) and not "".join(lines[end : end + 1]).strip()
        if is_import or stands_alone or _PREAMBLE.match(line) or (long_text and long_text["docstring"]):
            yield _Statement(index, end, is_import)
        index = end


def _end_of_long_text(lines: Sequence[str], start: int, opening: re.Match[str]) -> int:
    closing = opening[2] or _LONG_TEXT_ENDS[opening[0]]
    if closing in opening.string[opening.end() :]:
        return start + 1
    return next((index + 1 for index in range(start + 1, len(lines)) if closing in lines[index]), len(lines))


def _end_of_statement(lines: Sequence[str], start: int) -> int:
    depth = 0
    for index in range(start, len(lines)):
        code = re.split(r"\s(?:#|//)", lines[index])[0]
        depth += sum(map(code.count, "({")) - sum(map(code.count, ")}"))
        if depth <= 0 and not code.endswith("\\"):
            return index + 1
    return len(lines)
