"""Where shells and interpreters get the code that they run."""

import base64
import re
from dataclasses import dataclass

from lca_core.environment.sandbox.policy.options import leading_options, names
from lca_core.environment.sandbox.policy.syntax import Call, Dialect, Word
from lca_core.environment.sandbox.policy.wrappers import Cover, Inner, Wrapping


@dataclass(frozen=True, slots=True)
class Interpreter:
    code: str
    """Options whose value is the program."""
    valued: str = ""
    module: str = ""


PYTHON = Interpreter("-c", "-W -X", module="-m")
NODE = Interpreter("-e -p --eval --print", "-r --require --import --input-type")
INTERPRETERS = {
    "lua": Interpreter("-e", "-l"),
    "node": NODE,
    "nodejs": NODE,
    "osascript": Interpreter("-e", "-l"),
    "perl": Interpreter("-e -E", "-I -M -m"),
    "php": Interpreter("-r -R -f", "-c -d"),
    "py": PYTHON,
    "pypy": PYTHON,
    "python": PYTHON,
    "ruby": Interpreter("-e", "-I -r"),
}
POSIX_SHELLS = names("sh bash zsh dash ash ksh mksh")
OTHER_SHELLS = names("fish csh tcsh")
SHELL_VALUED = names("-o -O --rcfile --init-file")
SHELL_HARMLESS = names("-c -s -l -e -u -x -v -f -o --login --noprofile --norc")
HARMLESS_SETTINGS = names("pipefail errexit nounset xtrace")
STANDARD_INPUT = names("- /dev/stdin /dev/fd/0 /proc/self/fd/0")
POWERSHELL_VALUED = re.compile(r"-(?:ex\w*|ep|w\w*|inp\w*|if|o\w*|config\w*|v|version)")
CMD_RUN = re.compile(r"(?:/[a-z](?::\w+)?)*?//?[ck]", re.IGNORECASE)
START_VALUED = names("/d -workingdirectory -windowstyle -verb")


def unwrap_code(call: Call, dialect: Dialect) -> Wrapping | None:
    """`dialect` is that of the script that the call is in."""
    if call.name in POSIX_SHELLS or call.name in OTHER_SHELLS:
        return _shell(call)
    if call.family in INTERPRETERS:
        return _interpreter(call, INTERPRETERS[call.family])
    match call.name:
        case "source" | "." if call.args:
            return _script_file(call, 1, Dialect.BASH)
        case "powershell" | "pwsh":
            return _powershell(call)
        case "iex" | "invoke-expression":
            inner = [Inner(1, list(call.words[1:]), Dialect.POWERSHELL)] if call.args else []
            return Wrapping(inner=inner, runs_input=not inner, input_dialect=Dialect.POWERSHELL)
        case "cmd":
            return _cmd(call)
    start = 0 if dialect is Dialect.BASH else _windows_command_start(call)
    return Wrapping(inner=[Inner(start, list(call.words[start:]))]) if start else None


def _script_file(call: Call, at: int, dialect: Dialect | None, cover: Cover = Cover.BOTH) -> Wrapping:
    if at >= len(call.words) or call.words[at].text in STANDARD_INPUT:
        return Wrapping(cover, runs_input=True, input_dialect=dialect)
    return Wrapping(code=[call.words[at]])


def _shell(call: Call) -> Wrapping:
    options, count = leading_options(call.args, SHELL_VALUED, signs="-+")
    start = count + 1
    plain = (
        call.name in POSIX_SHELLS
        and options.keys() <= SHELL_HARMLESS
        and all(arg[:1] in "-+" or arg in HARMLESS_SETTINGS for arg in call.args[:count])
        and options.get("-o", "errexit") in HARMLESS_SETTINGS
    )
    cover = Cover.INNER if plain else Cover.BOTH
    if "-c" in options:
        start += call.args[count : count + 1] == ("-",)
        script = list(call.words[start : start + 1])
        return Wrapping(cover, [Inner(start, script, Dialect.BASH)], certain=plain and bool(script))
    return _script_file(call, len(call.words) if "-s" in options else start, Dialect.BASH, cover)


def _interpreter(call: Call, interpreter: Interpreter) -> Wrapping:
    last = names(f"{interpreter.code} {interpreter.module}")
    options, count = leading_options(call.args, last | names(interpreter.valued), last)
    if interpreter.module in options:
        module = Word(options[interpreter.module], call.words[count].literal)
        return Wrapping(Cover.OUTER, [Inner(count, [module, *call.words[count + 1 :]])])
    if options.keys() & last:
        return Wrapping(code=[call.words[count]])
    return _script_file(call, count + 1, None)


def _powershell(call: Call) -> Wrapping:
    at = 1
    while at < len(call.words) and call.words[at].text.startswith(("-", "/")):
        option = "-" + call.words[at].text[1:].lower()
        at += 1
        if "-command".startswith(option):
            break
        if "-file".startswith(option):
            return _script_file(call, at, Dialect.POWERSHELL)
        if (option == "-ec" or "-encodedcommand".startswith(option)) and at < len(call.words):
            script = Word(_decode(call.words[at].text), download=call.words[at].download)
            return Wrapping(inner=[Inner(at, [script], Dialect.POWERSHELL)])
        at += bool(POWERSHELL_VALUED.fullmatch(option))
    words = list(call.words[at:])
    if not words or words[0].text == "-":
        return Wrapping(runs_input=True, input_dialect=Dialect.POWERSHELL)
    return Wrapping(inner=[Inner(at, words, Dialect.POWERSHELL)])


def _decode(encoded: str) -> str:
    try:
        return base64.b64decode(encoded).decode("utf-16-le", "replace")
    except ValueError:
        return ""


def _cmd(call: Call) -> Wrapping:
    for at, word in enumerate(call.words):
        if switch := CMD_RUN.match(word.text):
            words = [Word(word.text[switch.end() :]), *call.words[at + 1 :]]
            return Wrapping(inner=[Inner(at, words, Dialect.CMD)])
    return Wrapping(runs_input=True, input_dialect=Dialect.CMD)


def _windows_command_start(call: Call) -> int:
    """Where the command starts after a keyword of cmd.exe or PowerShell, else 0."""
    args = [arg.lower() for arg in call.args]
    match call.name:
        case "call" | "else":
            return 1
        case "for" if "do" in args:
            return args.index("do") + 2
        case "if":
            at = next((i for i, arg in enumerate(args) if arg not in ("/i", "not")), len(args))
            condition = args[at] if at < len(args) else ""
            return at + (2 if "==" in condition else 3 if condition in ("exist", "defined", "errorlevel") else 4)
        case "start" | "start-process" | "saps":
            for at, arg in enumerate(args):
                is_title = not arg or (" " in arg and "\\" not in arg)
                if not (is_title or arg.startswith(("/", "-")) or (at and args[at - 1] in START_VALUED)):
                    return 0 if "://" in arg else at + 1
    return 0
