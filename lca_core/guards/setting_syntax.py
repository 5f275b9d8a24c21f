"""Finds the names and the literal values in a settings file.

A format's own parser would not do. It gives no positions, and it refuses templates, half-typed files and the hunks of
a diff, all of which hold real passwords. Every scan is linear in the length of the text, whose lines end in LF.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from lca_core.guards.file_kinds import Format

_Span = tuple[int, int]

_NAME = r"[\w.-]{1,120}+"
_PAIR = (
    rf"""(?<![\w.-])(?P<name>{_NAME})(?P<quote>\\?["'])?\]?(?:: ?(?:str|string)(?= ?=))?"""
    r"""[ \t]*+(?P<separator>=>|[:?]=|=(?!=)|:(?!//|:))[ \t]*+"""
)
_STRING = (
    r'''[bru]?(?:"""(?s:(.{0,20000}?))"""|\'\'\'(?s:(.{0,20000}?))\'\'\''''
    r"""|"((?:[^"\\\n]|\\.)*+)"|'((?:[^'\\\n]|\\.|'')*+)'|'([^'\n]*+)'|\\"([^"\\\n]*+)\\")"""
)
_HERE_DOCUMENT = r"<<-?(?P<mark>\w++)\n(?s:((?:(?!<<).){0,20000}?))\n[ \t]*+(?P=mark)\b"
_LINE_START = r"""[ \t\ufeff\ufffd]*+(?P<comment>[#;]++[ \t]*+)?(?:- ++)?["']?"""
_MAX_INDENT = 200
_MAX_BLOCK_LINES = 500
_SPACED = (
    rf"(?m)^[ \t\ufeff\ufffd]*+(?:(?:ENV|ARG|set)[ \t]++)?(?P<name>{_NAME})[ \t]++"
    r"""(?:"([^"\n]*+)"|'([^'\n]*+)'|([^\s=:"'{(][^\s;]*+));?[ \t]*+$"""
)
_OPTION = (
    rf"""(?<![\w-])--(?P<name>{_NAME})(?:["'], *+["']| ++)(?:"([^"\n]*+)"|'([^'\n]*+)'|([^\s"'\\|&;<>-][^\s"']*+))"""
)
_SETTING_FUNCTIONS = ("define", "env", "get", "fetch", "set", "put", "config", "default", "property", "str", "string")
# The search is much faster if it begins with the bracket, and then looks behind it.
_SETTING_CALL_START = r"\((?i:" + "|".join(rf"(?<={ending}\()" for ending in _SETTING_FUNCTIONS) + r"|(?<=define \())"
_CALL = (
    rf"""{_SETTING_CALL_START}\s*+["'](?P<name>{_NAME})["']\s*+"""
    r"(?:,\s*+(?:default\s*+=\s*+)?|\)\s*+(?:or|\|\||\?[?:])\s*+)"
)
_FALLBACK = rf"""\benv\.(?P<name>{_NAME})\s*+(?:\|\||\?\?)\s*+"""
_ENV_LOOKUP = r"""(?:env|ENV)[\w.]{0,80}+(?:[(\[]["']| ?\|\|| ?\?\?)"""
# The default of a variable whose own name says nothing, or that a template reads: password: <%= ENV["A"] || "b" %>
_NAMED_FALLBACK = (
    rf"""(?<![\w.-])(?P<name>{_NAME})["']?[ \t]*+(?:=>|[:=])[ \t]*+(?:["']?<%=[ \t]*+)?"""
    r"""(?i:[\w.$]{0,20}?env)[\w.]*+(?:\(["']\w++["'], *+(?:default *+=)?"""
    r"""|(?:[(\[]["']\w++["'][)\]])? *+(?:or\b|\|\||\?[?:]|\{)) *+"""
)
_TOKEN_BY_HOST = r"""-o?(?P<name>auth|token)":\s*+\{\s*+"[\w-]++(?:\.[\w-]++)++":\s*+"""  # As in Composer's auth.json.
_ARGUMENT = r"""(?:"([^"\n]*+)"|'([^'\n]*+)'|([^\s"'\\|&;<>,\]-][^\s"';]*+))"""
_SAME_COMMAND = r"""\b(?:[^\n|;&]{0,200}?[ "'])"""
_GAP = r"""(?:["'], *+| ++)"""
# Passwords that a program takes without a name, by a word without which the search can be skipped.
_IN_COMMANDS = {
    "mysql": rf"""mysql[\w-]{{0,20}}+{_SAME_COMMAND}-p(?!["'][,\]]){_ARGUMENT}""",
    "mariadb": rf"""mariadb[\w-]{{0,20}}+{_SAME_COMMAND}-p(?!["'][,\]]){_ARGUMENT}""",
    " login ": rf"(?:docker|podman|registry|az) login{_SAME_COMMAND}-p{_GAP}{_ARGUMENT}",
    "mongo": rf"mongo(?:sh|dump|restore){_SAME_COMMAND}-p{_GAP}{_ARGUMENT}",
    "sshpass": rf"sshpass -p *+{_ARGUMENT}",
    "redis-cli": rf"redis-cli{_SAME_COMMAND}-a{_GAP}{_ARGUMENT}",
    "curl": rf"""curl{_SAME_COMMAND}(?:-u|--user){_GAP}["']?[\w.@-]++:([^\s"']++)""",
    "chpasswd": r"""echo ["']?[\w.-]++:([^\s"']++)["']? *+\| *+(?:sudo )?chpasswd""",
}
_IN_SQL = r"(?i)(?:password|identified(?: with \w++)? by)[ \t]++'((?:[^'\n]|'')++)'"
_VARIABLE_DEFAULT = rf"""\bvariable\s++"(?P<name>{_NAME})"\s*+\{{[^{{}}]{{0,500}}?\bdefault\s*+=\s*+"""
_BEFORE_STRING_IN_CODE = {
    "(": _CALL,
    "env.": _FALLBACK,
    "github-oauth": _TOKEN_BY_HOST,
    "gitlab-token": _TOKEN_BY_HOST,
    "variable": _VARIABLE_DEFAULT,
    "": rf"(?m)^[ \t]*+(?P<name>{_NAME})[ \t]++",
}
"""Each by a text without which its search can be skipped."""
_XML_TEXT = r"\s*+(?:<!\[CDATA\[(?s:(.{0,4096}?))\]\]>|([^<]++))\s*+</"
_XML_ELEMENTS = (
    rf"<(?:\w++:)?(?P<name>{_NAME})(?:\s[^<>]*+)?(?<!/)>{_XML_TEXT}",
    rf"""\b(?:name|key)=["'](?P<name>{_NAME})["'][^<>]{{0,200}}+(?<!/)>(?:\s*+<value>)?{_XML_TEXT}""",
    rf"<(?:name|key|param-name)>(?P<name>{_NAME})</[\w-]++>\s*+<(?:value|string|param-value)>{_XML_TEXT}",
)
_SETTING_OR_REMARK = rf"[ \t]*+(?:# |\[.*\]$|(?:export )?{_NAME}[ \t]*+[:=](?!=*+$))"
_FIELDS = {
    Format.NETRC: r"""(?<!\S)(?P<name>password|account)\s++(?:"((?:[^"\\\n]|\\.)*+)"|(\S++))""",
    Format.PGPASS: r"(?m)^(?!#)(?:(?:[^:\\\n]|\\.)*+:){4}(?P<name>)(.++)",
    Format.HTPASSWD: r"(?m)^(?!#)[^:\n]++:(?P<name>)(.++)",
    Format.KEY: r"(?m)^[\ufeff\ufffd]*+(?P<name>)(.++)",
    Format.TEXT: rf"(?m)^[\ufeff\ufffd]*+(?!{_SETTING_OR_REMARK})(?P<name>)(.++)",
}


class Setting(NamedTuple):
    name: str
    """Empty where the format has no names."""
    start: int
    end: int
    is_nested: bool = False
    """It is a part of another value, as in a connection string."""


def find_settings(text: str, format: Format, wanted: Callable[[str], bool]) -> Iterator[Setting]:
    """Yield the literal values of the names that are `wanted`."""
    if format in _FIELDS:
        yield from _matches(_FIELDS[format], text, lambda name: True)
        if format is not Format.TEXT:
            return
    if format is Format.SQL:
        yield from _unnamed_passwords([_IN_SQL], text, wanted)
        return
    yield from _PairScanner(text, format, wanted).scan()
    if format in (Format.YAML, Format.CODE) and re.search(_ENV_LOOKUP, text):
        yield from _matches(_NAMED_FALLBACK + _STRING, text, wanted)
    if format in (Format.YAML, Format.SHELL):
        options = _matches(_OPTION, text, wanted)
        yield from (option._replace(is_nested=True) for option in options if not _is_in_comment(text, option.start))
        yield from _unnamed_passwords([form for word, form in _IN_COMMANDS.items() if word in text], text, wanted)
        if re.search(r"(?:CREATE|ALTER) (?:USER|ROLE)|(?:create|alter) (?:user|role)|GRANT ", text):
            yield from _unnamed_passwords([_IN_SQL], text, wanted)
    if format is Format.XML:
        for pattern in _XML_ELEMENTS:
            yield from _matches(pattern, text, wanted)
    elif format is Format.CODE:
        for word, pattern in _BEFORE_STRING_IN_CODE.items():
            if word in text:
                yield from _matches(pattern + _STRING, text, wanted)
    elif format in (Format.INI, Format.SHELL):
        yield from _matches(_SPACED, text, wanted)


def indented_block(text: str, key_start: int) -> _Span:
    """Return the span of the lines that belong to a YAML key, below its own."""
    line_start = text.rfind("\n", 0, key_start) + 1
    indent = min(key_start - line_start, _MAX_INDENT)
    lines = rf"[^\n]*+((?:\n(?:[ \t]{{{indent}}}[ \t-][^\n]*+|[ \t]*+(?=\n))){{0,{_MAX_BLOCK_LINES}}}+)"
    block = re.compile(lines).match(text, key_start)
    assert block
    return block.span(1)


def _matches(pattern: str, text: str, wanted: Callable[[str], bool]) -> Iterator[Setting]:
    """Yield the matches of a pattern whose last group is the value."""
    for match in re.finditer(pattern, text):
        if wanted(match["name"]):
            yield Setting(match["name"], *match.span(match.lastindex or 0))


def _unnamed_passwords(patterns: Iterable[str], text: str, wanted: Callable[[str], bool]) -> Iterator[Setting]:
    if not wanted("password"):
        return
    for pattern in patterns:
        for match in re.finditer(pattern, text):
            yield Setting("password", *match.span(match.lastindex or 0), is_nested=True)


def _is_in_comment(text: str, position: int) -> bool:
    return "#" in text[max(position - _MAX_INDENT, 0) : position].rpartition("\n")[2]


class _PairScanner:
    """Finds `name: value` and `name = value`, also inside the value of another."""

    def __init__(self, text: str, format: Format, wanted: Callable[[str], bool]) -> None:
        self._text = text
        self._format = format
        self._wanted = wanted
        self._pair = re.compile(_PAIR)
        self._string = re.compile(_STRING)
        self._line_start = re.compile(_LINE_START)

    def scan(self) -> Iterator[Setting]:
        position = 0
        entry_name = ""  # That of an entry such as {name: DB_PASSWORD, value: ...}.
        while pair := self._pair.search(self._text, position):
            name = pair["name"]
            if name.lower() == "value" and entry_name:
                name = entry_name
            is_wanted = self._wanted(name)
            spans = self._read_value(pair, is_wanted)
            for start, end in spans:
                if is_wanted:
                    yield Setting(name, start, end)
                yield from self._nested(start, end)
            if pair["name"].lower() != "value":
                is_label = name.lower() in ("name", "key") and len(spans) == 1
                entry_name = self._text[slice(*spans[0])][:120] if is_label else ""
            position = spans[-1][1] if spans else pair.end()

    def _read_value(self, pair: re.Match[str], is_wanted: bool) -> list[_Span]:
        text = self._text
        start = pair.end()
        if self._format is Format.YAML:
            start = self._match_end(r"(?:(?:&[\w-]++|!!\w++)[ \t]++)*+", start)
        quote = text[pair.start() - 1 : pair.start()]
        if quote in ('"', "'") and not pair["quote"] and pair["separator"] == "=":  # As in ["NAME=value"].
            return [(start, self._match_end(rf"(?:(?!;[\w ]{{1,40}}=)[^{quote}\n])*+", start))]
        string = self._string.match(text, start)
        if string:
            return [string.span(string.lastindex or 0)]
        if text.startswith("[", start) and self._format in (Format.YAML, Format.CODE):
            return self._read_list(start) if is_wanted else []
        if self._format is Format.CODE:
            opens_block = pair["separator"] == ":" and not pair["quote"]  # As in `if not password:`.
            return self._read_code_value(start) if is_wanted and not opens_block else []
        line = self._line_start.fullmatch(text, self._start_of_line(pair.start()), pair.start())
        if self._format is Format.YAML:
            return self._read_yaml_value(pair, start, line, is_wanted)
        if line and self._format in (Format.INI, Format.TEXT):
            return self._read_to_line_end(start, line)
        if pair["separator"].endswith("="):
            return [(start, self._match_end(r"""[^\s;"'<`]*+""", start))]
        return []

    def _read_yaml_value(
        self, pair: re.Match[str], start: int, line: re.Match[str] | None, is_wanted: bool
    ) -> list[_Span]:
        text = self._text
        if pair["separator"] == ":":
            if text[pair.end() - 1] == ":" and text[start : start + 1].strip():
                return []  # No key, but a part of an address or a time.
            if re.compile(r"(?m)(?:[|>][+\d-]{0,2})?[ \t]*+(?:#.*)?$").match(text, start):
                return self._read_block(pair, start) if is_wanted and line and not line["comment"] else []
            if text.startswith(("*", "!", "{"), start):  # An alias, a tag such as !Ref, or a mapping.
                return []
        if line and is_wanted and not line["comment"]:
            return [self._read_wrapped_value(pair, start, line)]
        if line:
            return self._read_to_line_end(start, line)
        return [(start, self._match_end(r"""(?:\$\{[^}\n]{0,200}+\}|[^\s,}\]"'])*+""", start))]

    def _read_wrapped_value(self, pair: re.Match[str], start: int, line: re.Match[str]) -> _Span:
        """Read a YAML value that may go on in the lines below, which are then indented further than its key."""
        [(start, end)] = self._read_to_line_end(start, line)
        if re.search(r"\{[{%]|<%", self._text[start:end]):
            return start, end
        indent = pair.start() - line.start()
        return start, self._match_end(rf"(?:\n {{{indent}}} ++(?![#{{-]|[^\n:]*+:(?!\S))[^\n]++)*+", end)

    def _read_block(self, pair: re.Match[str], value_start: int) -> list[_Span]:
        """Read what stands below a YAML key: a block of text, a list of plain values, or a single one."""
        key_start = pair.start() - len(pair["quote"] or "")
        start, end = indented_block(self._text, key_start)
        if self._text.startswith(("|", ">"), value_start):
            return [(start, end)]
        item = re.compile(
            r"""\s*+(?:- ++)?(?:"([^"\n]*+)"|'([^'\n]*+)'|([^\s#*!{\[-](?:[^\s:]|:(?=\S))*+))[ \t]*+(?![^\n])"""
        )
        spans = []
        while match := item.match(self._text, start, end):
            spans.append(match.span(match.lastindex or 0))
            start = match.end()
        return spans

    def _read_list(self, start: int) -> list[_Span]:
        spans = []
        while string := self._string.match(self._text, self._match_end(r"[\[,]?\s*+", start)):
            spans.append(string.span(string.lastindex or 0))
            start = string.end()
        return spans

    def _read_code_value(self, start: int) -> list[_Span]:
        """Read a value that has no quotes at its start: a number, a here-document, or a string on the next line."""
        forms = rf"(\d{{4,}}+)\b|{_HERE_DOCUMENT}|\(?\s++{_STRING}(?![ \t]*+[:=])"
        match = re.compile(forms).match(self._text, start)
        return [match.span(match.lastindex or 0)] if match else []

    def _read_to_line_end(self, start: int, line: re.Match[str]) -> list[_Span]:
        end = self._match_end(r"(?:\S++|[ \t]++(?![#;\n]|\Z))*+", start)
        if line["comment"]:
            is_prose = " " in self._text[start:end]
            return [] if is_prose else [(start, end)]
        if self._format is Format.INI:  # A backslash continues the value on an indented line.
            end = self._match_end(r"(?:(?<=\\)\n[ \t]++[^\n]*+)*+", end)
        return [(start, end)]

    def _nested(self, start: int, end: int) -> Iterator[Setting]:
        text = self._text
        if text.find("=", start, end) < 0 and text.find(":", start, end) < 0:
            return
        bare = re.compile(r"""[^;"'\n]*+""" if text.find(";", start, end) >= 0 else r"""[^\s&"'\\]*+""")
        while pair := self._pair.search(text, start, end):
            start = pair.end()
            if not self._wanted(pair["name"]):
                continue
            value = self._string.match(text, start, end)
            if not value and pair["separator"] == "=":
                value = bare.match(text, start, end)
            if value:
                yield Setting(pair["name"], *value.span(value.lastindex or 0), is_nested=True)
                start = value.end()

    def _start_of_line(self, position: int) -> int:
        """Look back only as far as an indentation can reach."""
        earliest = max(position - _MAX_INDENT, 0)
        return max(self._text.rfind("\n", earliest, position) + 1, earliest)

    def _match_end(self, pattern: str, start: int) -> int:
        match = re.compile(pattern).match(self._text, start)
        return match.end() if match else start
