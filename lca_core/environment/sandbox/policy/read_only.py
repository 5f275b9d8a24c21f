"""Which commands only read and print."""

import re

from lca_core.environment.sandbox.policy import git
from lca_core.environment.sandbox.policy.analysis import CommandAnalysis, VisitedCall
from lca_core.environment.sandbox.policy.options import has_option, leading_options, names, operands
from lca_core.environment.sandbox.policy.syntax import ProgramCall

READERS = names(
    ": [ b2sum basename cat cd cksum cmp column comm cut date df diff dirname du echo egrep expand false fgrep fold "
    "grep head hexdump id jq ls md5sum nl nproc od paste popd printenv printf pushd pwd readlink realpath rev seq "
    "sha1sum sha256sum sha512sum shasum stat strings tac tail test tr true type uname wc whereis which whoami"
)
READERS_EXCEPT_WITH = {
    "fd": ("xX", "--exec", "--exec-batch"),
    "file": ("C", "--compile"),
    "rg": ("", "--pre", "--hostname-bin"),
    "sort": ("o", "--output", "--compress-program"),
    "tree": ("oR",),
}
"""The short and long options with which each writes a file or runs a program."""
FIND_ACTIONS = names("-delete -exec -execdir -ok -okdir -fprint -fprint0 -fprintf -fls")
SYSTEM_PROGRAM = re.compile(r"(?:/(?:usr/(?:local/)?)?bin/)?[^/\\]+")
"""`./ls` is the project's own program, whatever its name."""
DISPLAY_VARIABLE = re.compile(r"(?:LC_[A-Z]+|LANG|TZ|NO_COLOR|COLUMNS|TERM)=.*|(?:GIT_)?PAGER=(?:cat)?")
GIT_HARMLESS = names("-C -P --no-pager --no-optional-locks --literal-pathspecs --version")
SED_HARMLESS = names("-n -E -r -s -u -z --quiet --silent --regexp-extended")
SED_ADDRESS = r"(?:[0-9]++(?:~[0-9]++)?|\+[0-9]++|\$|/(?:[^/\\\n]|\\.)*+/I?)"
SED_SUBSTITUTION = "|".join(rf"s{mark}(?:(?:[^{mark}\\\n]|\\.)*+{mark}){{2}}[gipI0-9]*+" for mark in ("/", r"\|", "#"))
SED_PRINTING = re.compile(rf"(?:[\s;{{}}!,pdq=]|{SED_ADDRESS}|{SED_SUBSTITUTION})*+")


def only_looks(analysis: CommandAnalysis) -> bool:
    """Tell whether every call only reads and prints. It holds only if the parse is certain."""
    if analysis.file_writes or analysis.network or not analysis.calls:
        return False
    return all(map(call_only_looks, analysis.calls))


def call_only_looks(visited: VisitedCall) -> bool:
    call = visited.call
    if not call.words or not visited.is_certain or not SYSTEM_PROGRAM.fullmatch(call.words[0].text):
        return False
    if not all(DISPLAY_VARIABLE.fullmatch(word.text) for word in call.assignments):
        return False
    if visited.is_transparent or call.name == "xargs":
        return True  # What it runs is a call of its own.
    if call.name in READERS or call.args == ("--version",):
        return True
    # A variable could hold an option that writes.
    if any(not word.literal and word.text.startswith(("$", "-")) for word in call.words):
        return False
    return _arguments_only_look(call)


def _arguments_only_look(call: ProgramCall) -> bool:
    if call.name in READERS_EXCEPT_WITH:
        return not has_option(call.args, *READERS_EXCEPT_WITH[call.name])
    match call.name:
        case "git":
            opens_pager = has_option(git.split(call)[2], "O", "--open-files-in-pager")
            return git.global_options(call).keys() <= GIT_HARMLESS and git.only_reads(call) and not opens_pager
        case "find":
            return FIND_ACTIONS.isdisjoint(call.args)
        case "sed":
            return _sed_only_prints(call.args)
        case "uniq":
            return len(operands(call.args, ("-f", "-s", "-w"))) <= 1  # A second one is its output.
        case "command":
            return call.args[:1] in (("-v",), ("-V",))
        case "go":
            return call.args == ("version",)
    return False


def _sed_only_prints(args: tuple[str, ...]) -> bool:
    scripts = [args[index + 1] for index, arg in enumerate(args[:-1]) if arg == "-e"]
    flags = [arg for arg in args if arg.startswith("-") and arg != "-e"]
    if not all(leading_options([flag], ())[0].keys() <= SED_HARMLESS for flag in flags):
        return False
    return all(map(SED_PRINTING.fullmatch, scripts or operands(args)[:1]))
