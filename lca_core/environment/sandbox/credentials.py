"""Taking the credentials out of a tool's settings, so that the rest still applies in the sandbox."""

import re
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from lca_core.guards.secret_patterns import find_secrets, is_secret_name

# Broader than the test for variables: a setting that is lost costs less than a password that is shown.
_CREDENTIAL_WORD = re.compile(r"(?i)token|secret|passw|passphrase|credential|auth(?!or\b)|api.?key|header|cookie")
_SETTING = re.compile(r"""(?P<name>[\w.-]+)["']?(?P<separator>\s*=\s*|:\s+|:$|(?<=["'])\s+)(?P<value>.*)""")
_OTHER_SETTING = re.compile(r"\s*(?P<name>[\w.-]+)(?P<separator>[:\s]\s*)(?P<value>[^\s=].*)")
_INLINE_SETTING = re.compile(r"""([\w.-]+)(["']?\s*[=:]\s*)("(?:[^"\\]|\\.)*"|'[^']*')|(-D[\w.-]+)=\S+""")
_URL_LOGIN = re.compile(r"""(?i)(?<=http://)[^\s/"']*@|(?<=https://)[^\s/"']*@|(?<=://)[^\s/"':]*:(?!\d+/)[^\s"']*@""")
_URL_PARAMETER = re.compile(r"""(?<=[?&])([\w.-]+)=[^\s&"'<]+""")
_CONDA_TOKEN = re.compile(r"(?<=\w)/t/[\w-]{8,}(?=/)")
_BUNDLER_LOGIN = re.compile(r"""["']?BUNDLE_(?!MIRROR__|BUILD__|GEM__(?:TEST|MIT|COC))\S*__""")
# A header's credential is called `value`.
_SCRIPT_CREDENTIAL = re.compile(r"""(?i)(?:token|secret|passw|passphrase|credential|api.?key|\bvalue\b)\w*["']?""")
_STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'""")
_SWITCH = re.compile(r"(?i)true|false")
_COMMENT_STARTS = ("#", ";", "!")
_LONG_QUOTES = ('"""', "'''")


def is_credential_name(name: str) -> bool:
    return bool(_CREDENTIAL_WORD.search(name)) or is_secret_name(name) or name == "key"


def clean_value(text: str) -> str:
    """Remove logins from URLs, and all that has the shape of a secret. A URL stays, or a tool would use another."""
    text = _URL_LOGIN.sub("", text)
    text = _URL_PARAMETER.sub(lambda match: f"{match[1]}=" if is_credential_name(match[1]) else match[0], text)
    text = _CONDA_TOKEN.sub("", text)
    for start, end in reversed(find_secrets(text)):
        text = text[:start] + text[end:]
    return text


def clean_lines(text: str, *, keep_names: bool = False) -> str:
    """Clean an INI, TOML, YAML or properties file. With `keep_names`, a credential is left with an empty value."""
    kept = []
    lines = text.splitlines(keepends=True)
    index = 0
    while index < len(lines):
        line = lines[index]
        end = index + 1
        setting = _credential_setting(line)
        if line.lstrip().startswith(_COMMENT_STARTS):
            if not _CREDENTIAL_WORD.search(line) and not setting:
                kept.append(clean_value(line))
        elif setting:
            end = _end_of_value(lines, index)
            if keep_names:
                kept.append(f"{line[: setting.end('name')]}=\n")
        else:
            kept.append(clean_value(_INLINE_SETTING.sub(_clean_inline_setting, line)))
        index = end
    return "".join(kept)


def clean_properties(text: str) -> str:
    """Clean Gradle's properties. A build script fails if one that it names is missing, even one that it never uses."""
    return clean_lines(text, keep_names=True)


def clean_script(text: str) -> str:
    """Clean a Gradle script. The strings after a credential's name are emptied, so that it still compiles."""
    lines = []
    for line in text.splitlines(keepends=True):
        name = _SCRIPT_CREDENTIAL.search(line)
        start = name.end() if name else len(line)
        lines.append(clean_value(line[:start] + _STRING.sub('""', line[start:])))
    return "".join(lines)


def clean_bundler(text: str) -> str:
    """Clean Bundler's settings, where a login is stored under the name of its host, with __ for each dot."""
    lines = [line for line in text.splitlines(keepends=True) if not _BUNDLER_LOGIN.match(line)]
    return clean_lines("".join(lines))


def clean_xml(text: str) -> str:
    """Clean Maven's settings. What is not XML gives an empty file, on which Maven fails too."""
    try:
        document = minidom.parseString(text.lstrip("\ufeff \t\r\n"))
    except (ExpatError, ValueError):
        return ""
    return document.toxml() if _clean_element(document) else text


def _clean_element(parent: minidom.Document | minidom.Element) -> bool:
    """Clean all that is below `parent`, and return whether anything was taken out."""
    changed = False
    for node in list(parent.childNodes):
        if isinstance(node, minidom.Element):
            if node.tagName == "servers" or is_credential_name(node.tagName):
                parent.removeChild(node)
                changed = True
            elif _clean_element(node):
                changed = True
        elif isinstance(node, minidom.Comment):
            parent.removeChild(node)
            changed = changed or bool(_CREDENTIAL_WORD.search(node.data)) or clean_value(node.data) != node.data
        elif isinstance(node, minidom.Text):
            cleaned = clean_value(_INLINE_SETTING.sub(_clean_inline_setting, node.data))
            changed = changed or cleaned != node.data
            node.data = cleaned
    return changed


def _credential_setting(line: str) -> re.Match[str] | None:
    for setting in (_SETTING.search(line), _OTHER_SETTING.match(line)):
        if setting is None or not is_credential_name(setting["name"]):
            continue
        # A name with a slash or an @ before it is part of an address, such as a scope's registry.
        is_address = line[: setting.start("name")].endswith(("/", "@"))
        if not is_address and not _SWITCH.fullmatch(setting["value"].strip()):
            return setting
    return None


def _clean_inline_setting(match: re.Match[str]) -> str:
    if match[4]:
        return f"{match[4]}=" if is_credential_name(match[4]) else match[0]
    return f'{match[1]}{match[2]}""' if is_credential_name(match[1]) else match[0]


def _end_of_value(lines: list[str], start: int) -> int:
    """Return the index of the line after a setting's value, which may go on in any of the ways of these formats."""
    first = lines[start]
    closing = next((quote for quote in _LONG_QUOTES if first.count(quote) == 1), "")
    if first.rstrip().endswith("["):
        closing = "]"
    for index in range(start + 1, len(lines)):
        line = lines[index]
        if closing:
            if closing in line:
                return index + 1
            continue
        is_continued = lines[index - 1].rstrip("\r\n").endswith("\\")
        if not is_continued and line.strip() and _indent(line) <= _indent(first):
            return index
    return len(lines)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
