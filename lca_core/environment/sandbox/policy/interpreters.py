"""Where shells and interpreters get the code that they run."""

import base64
import re
from dataclasses import dataclass

from lca_core.environment.sandbox.policy.options import leading_options, names
from lca_core.environment.sandbox.policy.syntax import Dialect, ProgramCall, Word
from lca_core.environment.sandbox.policy.wrappers import InnerCommand, RuleTarget, Wrapping


@dataclass(frozen=True, slots=True)
class Interpreter:
    code: str
    """Options whose value is the program."""
    valued: str = ""
    """Other options that take a value."""
    module: str = ""
    """The option that names a module to run."""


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


def unwrap_code(call: ProgramCall, dialect: Dialect) -> Wrapping | None:
    """Find the code that a shell or an interpreter runs. `dialect` is that of the script that the call is in."""
    if call.name in POSIX_SHELLS or call.name in OTHER_SHELLS:
        return _unwrap_shell(call)
    if call.family in INTERPRETERS:
        return _unwrap_interpreter(call, INTERPRETERS[call.family])
    match call.name:
        case "source" | "." if call.args:
            return _unwrap_script_file(call, 1, Dialect.BASH)
        case "powershell" | "pwsh":
            return _unwrap_powershell(call)
        case "iex" | "invoke-expression":
            inner = [InnerCommand(1, list(call.words[1:]), Dialect.POWERSHELL)] if call.args else []
            return Wrapping(inner=inner, runs_input=not inner, input_dialect=Dialect.POWERSHELL)
        case "cmd":
            return _unwrap_cmd(call)
    if dialect is Dialect.BASH:
        return None
    start = _windows_command_start(call)
    return Wrapping(inner=[InnerCommand(start, list(call.words[start:]))]) if start else None


def _unwrap_script_file(
    call: ProgramCall, index: int, dialect: Dialect | None, rule_target: RuleTarget = RuleTarget.BOTH
) -> Wrapping:
    if index >= len(call.words) or call.words[index].text in STANDARD_INPUT:
        return Wrapping(rule_target, runs_input=True, input_dialect=dialect)
    return Wrapping(code=[call.words[index]])


def _unwrap_shell(call: ProgramCall) -> Wrapping:
    options, count = leading_options(call.args, SHELL_VALUED, signs="-+")
    start = count + 1
    harmless = (
        call.name in POSIX_SHELLS
        and options.keys() <= SHELL_HARMLESS
        and all(arg[:1] in "-+" or arg in HARMLESS_SETTINGS for arg in call.args[:count])
        and options.get("-o", "errexit") in HARMLESS_SETTINGS
    )
    rule_target = RuleTarget.INNER if harmless else RuleTarget.BOTH
    if "-c" in options:
        if call.args[count : count + 1] == ("-",):
            start += 1
        script = list(call.words[start : start + 1])
        return Wrapping(rule_target, [InnerCommand(start, script, Dialect.BASH)], certain=harmless and bool(script))
    if "-s" in options:
        return Wrapping(rule_target, runs_input=True, input_dialect=Dialect.BASH)
    return _unwrap_script_file(call, start, Dialect.BASH, rule_target)


def _unwrap_interpreter(call: ProgramCall, interpreter: Interpreter) -> Wrapping:
    code_options = names(f"{interpreter.code} {interpreter.module}")
    options, count = leading_options(call.args, code_options | names(interpreter.valued), code_options)
    if interpreter.module in options:
        module = Word(options[interpreter.module], call.words[count].literal)
        return Wrapping(RuleTarget.OUTER, [InnerCommand(count, [module, *call.words[count + 1 :]])])
    if options.keys() & code_options:
        return Wrapping(code=[call.words[count]])
    return _unwrap_script_file(call, count + 1, None)


def _unwrap_powershell(call: ProgramCall) -> Wrapping:
    index = 1
    while index < len(call.words) and call.words[index].text.startswith(("-", "/")):
        option = "-" + call.words[index].text[1:].lower()
        index += 1
        if "-command".startswith(option):
            break
        if "-file".startswith(option):
            return _unwrap_script_file(call, index, Dialect.POWERSHELL)
        if (option == "-ec" or "-encodedcommand".startswith(option)) and index < len(call.words):
            script = Word(_decode_powershell(call.words[index].text), download=call.words[index].download)
            return Wrapping(inner=[InnerCommand(index, [script], Dialect.POWERSHELL)])
        if POWERSHELL_VALUED.fullmatch(option):
            index += 1
    words = list(call.words[index:])
    if not words or words[0].text == "-":
        return Wrapping(runs_input=True, input_dialect=Dialect.POWERSHELL)
    return Wrapping(inner=[InnerCommand(index, words, Dialect.POWERSHELL)])


def _decode_powershell(encoded: str) -> str:
    try:
        return base64.b64decode(encoded).decode("utf-16-le", "replace")
    except ValueError:
        return ""


def _unwrap_cmd(call: ProgramCall) -> Wrapping:
    for index, word in enumerate(call.words):
        switch = CMD_RUN.match(word.text)
        if switch:
            words = [Word(word.text[switch.end() :]), *call.words[index + 1 :]]
            return Wrapping(inner=[InnerCommand(index, words, Dialect.CMD)])
    return Wrapping(runs_input=True, input_dialect=Dialect.CMD)


def _windows_command_start(call: ProgramCall) -> int:
    """Return the index of the command after a keyword of cmd.exe or PowerShell, or 0 if there is none."""
    args = [arg.lower() for arg in call.args]
    match call.name:
        case "call" | "else":
            return 1
        case "for" if "do" in args:
            return args.index("do") + 2
        case "if":
            return _start_after_if(args)
        case "start" | "start-process" | "saps":
            return _start_of_started_program(args)
    return 0


def _start_after_if(args: list[str]) -> int:
    index = 0
    while index < len(args) and args[index] in ("/i", "not"):
        index += 1
    condition = args[index] if index < len(args) else ""
    if "==" in condition:
        condition_words = 1
    elif condition in ("exist", "defined", "errorlevel"):
        condition_words = 2
    else:
        condition_words = 3  # As in `a equ b`.
    return 1 + index + condition_words


def _start_of_started_program(args: list[str]) -> int:
    for index, arg in enumerate(args):
        is_title = not arg or (" " in arg and "\\" not in arg)
        is_option_value = index > 0 and args[index - 1] in START_VALUED
        if not (is_title or arg.startswith(("/", "-")) or is_option_value):
            return 0 if "://" in arg else index + 1
    return 0
