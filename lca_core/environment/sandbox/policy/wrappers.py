"""Programs that run the command in their arguments."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto

from lca_core.environment.sandbox.policy.options import leading_options, names
from lca_core.environment.sandbox.policy.syntax import Dialect, ProgramCall, Word, first_download


class RuleTarget(Enum):
    """What allow rules have to cover."""

    INNER = auto()
    """Only what the wrapper runs."""
    BOTH = auto()
    OUTER = auto()
    """Only the wrapper, whose job is to launch what it is given."""


@dataclass(frozen=True, slots=True)
class InnerCommand:
    """What a wrapper runs. It stands at `start` in the wrapper's words."""

    start: int
    words: list[Word]
    dialect: Dialect | None = None
    """If set, the words are joined and read as a script."""


@dataclass(frozen=True, slots=True)
class Wrapping:
    """What one call runs besides its own program."""

    rule_target: RuleTarget = RuleTarget.BOTH
    inner: list[InnerCommand] = field(default_factory=list)
    code: list[Word] = field(default_factory=list)
    """Words that hold or name code that cannot be read here."""
    runs_input: bool = False
    """It runs its standard input as code."""
    input_dialect: Dialect | None = None
    """That of its input, if it is a shell."""
    certain: bool = True
    """False if it may run something other than `inner`."""


@dataclass(frozen=True, slots=True)
class Wrapper:
    """The syntax of one wrapper program. Options are listed with spaces between them."""

    rule_target: RuleTarget
    valued: str = ""
    """Options that take a value."""
    harmless: str = ""
    """With any other option, the wrapper needs a rule of its own."""
    runs_nothing: str = ""
    """Options with which it runs no command."""
    operands: int = 0
    """How many come before the command."""
    script: str = ""
    """Options whose value is a command line."""
    uses_shell: bool = False
    """It gives its words to a shell."""


UV_VALUED = (
    "--with -w --with-editable --with-requirements --python -p --project --directory --package --extra --group "
    "--only-group --no-group --env-file --index --index-url --default-index --config-file --cache-dir --color"
)
CONDA_RUN = Wrapper(RuleTarget.OUTER, "-n --name -p --prefix --cwd")
NPX = Wrapper(RuleTarget.OUTER, "-p --package -w --workspace --prefix", script="-c --call")
WRAPPERS = {
    "builtin": Wrapper(RuleTarget.INNER),
    "busybox": Wrapper(RuleTarget.INNER),
    "command": Wrapper(RuleTarget.INNER, harmless="-p", runs_nothing="-v -V"),
    "env": Wrapper(RuleTarget.INNER, "-u --unset -C --chdir -a --argv0 -P", script="-S --split-string"),
    "eval": Wrapper(RuleTarget.INNER, uses_shell=True),
    "exec": Wrapper(RuleTarget.INNER, "-a"),
    "nice": Wrapper(RuleTarget.INNER, "-n --adjustment", "-n --adjustment -0 -1 -2 -3 -4 -5 -6 -7 -8 -9"),
    "nohup": Wrapper(RuleTarget.INNER),
    "stdbuf": Wrapper(RuleTarget.INNER, "-i -o -e --input --output --error", "-i -o -e --input --output --error"),
    "time": Wrapper(RuleTarget.INNER, "-f --format -o --output", "-p -v -l -f --format --portability --verbose"),
    "timeout": Wrapper(
        RuleTarget.INNER,
        "-s --signal -k --kill-after",
        "-s --signal -k --kill-after -v --verbose --foreground --preserve-status",
        operands=1,
    ),
    "watch": Wrapper(
        RuleTarget.INNER, "-n --interval -q --equexit", "-n --interval -d -t -e -g -c -x --exec", uses_shell=True
    ),
    "caffeinate": Wrapper(RuleTarget.BOTH, "-t -w"),
    "chroot": Wrapper(RuleTarget.BOTH, operands=1),
    "flock": Wrapper(RuleTarget.BOTH, "-w --timeout -E", operands=1, script="-c --command"),
    "ionice": Wrapper(RuleTarget.BOTH, "-c --class -n --classdata", runs_nothing="-p"),
    "setsid": Wrapper(RuleTarget.BOTH),
    "strace": Wrapper(RuleTarget.BOTH, "-e -o -p -s -E -P"),
    "taskset": Wrapper(RuleTarget.BOTH, runs_nothing="-p", operands=1),
    "trap": Wrapper(RuleTarget.BOTH, runs_nothing="-l -p", uses_shell=True),
    "wsl": Wrapper(RuleTarget.BOTH, "-d --distribution -u --user --cd"),
    "xargs": Wrapper(
        RuleTarget.BOTH, "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"
    ),
    "xvfb-run": Wrapper(RuleTarget.BOTH, "-e -f -n -p -s -w --server-args --server-num"),
    "bundle exec": Wrapper(RuleTarget.OUTER),
    "bunx": NPX,
    "conda run": CONDA_RUN,
    "hatch run": Wrapper(RuleTarget.OUTER),
    "mamba run": CONDA_RUN,
    "micromamba run": CONDA_RUN,
    "npm exec": NPX,
    "npx": NPX,
    "pdm run": Wrapper(RuleTarget.OUTER, "-p --project"),
    "pipenv run": Wrapper(RuleTarget.OUTER),
    "pixi run": Wrapper(RuleTarget.OUTER, "-e --environment"),
    "pnpm exec": Wrapper(RuleTarget.OUTER, "-C --dir -F --filter"),
    "poetry run": Wrapper(RuleTarget.OUTER, "-C --directory -P --project"),
    "uv run": Wrapper(RuleTarget.OUTER, UV_VALUED),
    "yarn exec": Wrapper(RuleTarget.OUTER, "--cwd"),
}
SUBCOMMANDS = dict(name.split() for name in WRAPPERS if " " in name)
FIND_ACTIONS = names("-exec -execdir -ok -okdir")


def unwrap_command(call: ProgramCall, download: str) -> Wrapping | None:
    """Find the command that a wrapper runs. `download` names the program, if any, whose download is its input."""
    if call.name == "find":
        return _unwrap_find(call)
    subcommand = SUBCOMMANDS.get(call.name)
    wrapper = WRAPPERS.get(f"{call.name} {subcommand}" if subcommand else call.name)
    if not wrapper:
        return None
    own_arguments = _read_own_arguments(call, wrapper, subcommand)
    if own_arguments is None:
        return None
    options, count = own_arguments
    words = list(call.words[count + 1 :])
    for option in wrapper.script.split():
        if option in options:
            script = Word(options[option], literal=False, download=first_download(call.words))
            return Wrapping(inner=[InnerCommand(count, [script, *words], Dialect.BASH)], certain=False)
    if not words or options.keys() & names(wrapper.runs_nothing):
        return None
    if call.name == "xargs":
        words = _with_xargs_input(words, options, download)
    elif call.name == "trap":
        words = words[:1]  # The others are signals.
    uses_shell = wrapper.uses_shell and not options.keys() & {"-x", "--exec"}
    rule_target = wrapper.rule_target
    if rule_target is RuleTarget.INNER and not options.keys() <= names(wrapper.harmless):
        rule_target = RuleTarget.BOTH
    return Wrapping(
        rule_target,
        [InnerCommand(count + 1, words, Dialect.BASH if uses_shell else None)],
        certain=all(word.literal for word in call.words[: count + 1]),
    )


def _read_own_arguments(
    call: ProgramCall, wrapper: Wrapper, subcommand: str | None
) -> tuple[dict[str, str], int] | None:
    """Return the wrapper's options, and how many arguments precede the command. None for another subcommand."""
    valued = names(f"{wrapper.valued} {wrapper.script}")
    start = 0
    if subcommand:
        _, count = leading_options(call.args, valued)
        if call.args[count : count + 1] != (subcommand,):
            return None
        start = count + 1
    options, count = leading_options(call.args[start:], valued)
    start += count + wrapper.operands
    if wrapper.operands and wrapper.script:
        later_options, count = leading_options(call.args[start:], valued)
        options |= later_options
        start += count
    if call.name == "env" and call.args[start : start + 1] == ("-",):
        options["-i"] = ""
        start += 1
    return options, start


def _with_xargs_input(words: list[Word], options: dict[str, str], download: str) -> list[Word]:
    """Return the words of the command that xargs runs, with its input among them."""
    marker = options.get("-I") or options.get("-J") or options.get("--replace")
    if marker or options.keys() & {"-i", "--replace"}:
        return _mark_replaced(words, marker or "{}", download)
    return [*words, Word("$_", literal=False, download=download)]


def _mark_replaced(words: list[Word], marker: str, download: str = "") -> list[Word]:
    """Mark each word that holds `marker` as not literal, since other text will replace the marker."""
    return [
        replace(word, literal=False, download=word.download or download) if marker in word.text else word
        for word in words
    ]


def _unwrap_find(call: ProgramCall) -> Wrapping:
    inner = []
    start = None
    for index, word in enumerate([*call.words, Word(";")]):
        if start is None:
            if word.text in FIND_ACTIONS:
                start = index + 1
        elif word.text == ";" or (word.text == "+" and call.words[index - 1].text == "{}"):
            inner.append(InnerCommand(start, _mark_replaced(list(call.words[start:index]), "{}")))
            start = None
    # A variable or a brace could turn into an action.
    may_expand = any(not word.literal and ("$" in word.text or "{" in word.text) for word in call.words)
    return Wrapping(inner=inner, certain=not may_expand)
