"""Programs that run the command in their arguments."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto

from lca_core.environment.sandbox.policy.options import leading_options, names
from lca_core.environment.sandbox.policy.syntax import Call, Dialect, Word


class Cover(Enum):
    """What allow rules have to cover."""

    INNER = auto()
    """Only what the wrapper runs."""
    BOTH = auto()
    OUTER = auto()
    """Only the wrapper, whose job is to launch what it is given."""


@dataclass(frozen=True, slots=True)
class Inner:
    """What a wrapper runs. It stands at `start` in the wrapper's words."""

    start: int
    words: list[Word]
    dialect: Dialect | None = None
    """If set, the words are joined and read as a script."""


@dataclass(frozen=True, slots=True)
class Wrapping:
    cover: Cover = Cover.BOTH
    inner: list[Inner] = field(default_factory=list)
    code: list[Word] = field(default_factory=list)
    """Words that hold or name code that cannot be read here."""
    runs_input: bool = False
    input_dialect: Dialect | None = None
    certain: bool = True


@dataclass(frozen=True, slots=True)
class Wrapper:
    cover: Cover
    valued: str = ""
    """Options that take a value."""
    harmless: str = ""
    """With any other option, the wrapper needs a rule of its own."""
    inert: str = ""
    """Options with which it runs nothing."""
    operands: int = 0
    """How many come before the command."""
    script: str = ""
    """Options whose value is a command line."""
    joins: bool = False
    """It gives its words to a shell."""


UV_VALUED = (
    "--with -w --with-editable --with-requirements --python -p --project --directory --package --extra --group "
    "--only-group --no-group --env-file --index --index-url --default-index --config-file --cache-dir --color"
)
CONDA_RUN = Wrapper(Cover.OUTER, "-n --name -p --prefix --cwd")
NPX = Wrapper(Cover.OUTER, "-p --package -w --workspace --prefix", script="-c --call")
WRAPPERS = {
    "builtin": Wrapper(Cover.INNER),
    "busybox": Wrapper(Cover.INNER),
    "command": Wrapper(Cover.INNER, harmless="-p", inert="-v -V"),
    "env": Wrapper(Cover.INNER, "-u --unset -C --chdir -a --argv0 -P", script="-S --split-string"),
    "eval": Wrapper(Cover.INNER, joins=True),
    "exec": Wrapper(Cover.INNER, "-a"),
    "nice": Wrapper(Cover.INNER, "-n --adjustment", "-n --adjustment -0 -1 -2 -3 -4 -5 -6 -7 -8 -9"),
    "nohup": Wrapper(Cover.INNER),
    "stdbuf": Wrapper(Cover.INNER, "-i -o -e --input --output --error", "-i -o -e --input --output --error"),
    "time": Wrapper(Cover.INNER, "-f --format -o --output", "-p -v -l -f --format --portability --verbose"),
    "timeout": Wrapper(
        Cover.INNER,
        "-s --signal -k --kill-after",
        "-s --signal -k --kill-after -v --verbose --foreground --preserve-status",
        operands=1,
    ),
    "watch": Wrapper(Cover.INNER, "-n --interval -q --equexit", "-n --interval -d -t -e -g -c -x --exec", joins=True),
    "caffeinate": Wrapper(Cover.BOTH, "-t -w"),
    "chroot": Wrapper(Cover.BOTH, operands=1),
    "flock": Wrapper(Cover.BOTH, "-w --timeout -E", operands=1, script="-c --command"),
    "ionice": Wrapper(Cover.BOTH, "-c --class -n --classdata", inert="-p"),
    "setsid": Wrapper(Cover.BOTH),
    "strace": Wrapper(Cover.BOTH, "-e -o -p -s -E -P"),
    "taskset": Wrapper(Cover.BOTH, inert="-p", operands=1),
    "trap": Wrapper(Cover.BOTH, inert="-l -p", joins=True),
    "wsl": Wrapper(Cover.BOTH, "-d --distribution -u --user --cd"),
    "xargs": Wrapper(
        Cover.BOTH, "-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars"
    ),
    "xvfb-run": Wrapper(Cover.BOTH, "-e -f -n -p -s -w --server-args --server-num"),
    "bundle exec": Wrapper(Cover.OUTER),
    "bunx": NPX,
    "conda run": CONDA_RUN,
    "hatch run": Wrapper(Cover.OUTER),
    "mamba run": CONDA_RUN,
    "micromamba run": CONDA_RUN,
    "npm exec": NPX,
    "npx": NPX,
    "pdm run": Wrapper(Cover.OUTER, "-p --project"),
    "pipenv run": Wrapper(Cover.OUTER),
    "pixi run": Wrapper(Cover.OUTER, "-e --environment"),
    "pnpm exec": Wrapper(Cover.OUTER, "-C --dir -F --filter"),
    "poetry run": Wrapper(Cover.OUTER, "-C --directory -P --project"),
    "uv run": Wrapper(Cover.OUTER, UV_VALUED),
    "yarn exec": Wrapper(Cover.OUTER, "--cwd"),
}
SUBCOMMANDS = dict(name.split() for name in WRAPPERS if " " in name)
FIND_ACTIONS = names("-exec -execdir -ok -okdir")


def unwrap_command(call: Call, download: str) -> Wrapping | None:
    """`download` names the program, if any, whose download is the call's input."""
    if call.name == "find":
        return _find(call)
    subcommand = SUBCOMMANDS.get(call.name)
    wrapper = WRAPPERS.get(f"{call.name} {subcommand}" if subcommand else call.name)
    if not wrapper:
        return None
    valued, start = names(f"{wrapper.valued} {wrapper.script}"), 0
    if subcommand:
        start = leading_options(call.args, valued)[1] + 1
        if call.args[start - 1 : start] != (subcommand,):
            return None
    options, count = leading_options(call.args[start:], valued)
    start += count + wrapper.operands
    if wrapper.operands and wrapper.script:
        later, count = leading_options(call.args[start:], valued)
        options, start = options | later, start + count
    if call.name == "env" and call.args[start : start + 1] == ("-",):
        options["-i"], start = "", start + 1
    words = list(call.words[start + 1 :])
    for option in wrapper.script.split():
        if option in options:
            source = next((word.download for word in call.words if word.download), "")
            script = Word(options[option], literal=False, download=source)
            return Wrapping(inner=[Inner(start, [script, *words], Dialect.BASH)], certain=False)
    if not words or options.keys() & names(wrapper.inert):
        return None
    if call.name == "xargs":
        words = _with_input(words, options, download)
    joins = wrapper.joins and not options.keys() & {"-x", "--exec"}
    plain = wrapper.cover is not Cover.INNER or options.keys() <= names(wrapper.harmless)
    return Wrapping(
        wrapper.cover if plain else Cover.BOTH,
        [Inner(start + 1, words[:1] if call.name == "trap" else words, Dialect.BASH if joins else None)],
        certain=all(word.literal for word in call.words[: start + 1]),
    )


def _with_input(words: list[Word], options: dict[str, str], download: str) -> list[Word]:
    marker = options.get("-I") or options.get("-J") or options.get("--replace")
    if marker or options.keys() & {"-i", "--replace"}:
        return _fill(words, marker or "{}", download)
    return [*words, Word("$_", literal=False, download=download)]


def _fill(words: list[Word], marker: str, download: str = "") -> list[Word]:
    return [
        replace(word, literal=False, download=word.download or download) if marker in word.text else word
        for word in words
    ]


def _find(call: Call) -> Wrapping:
    inner, start = [], 0
    for at, word in enumerate([*call.words, Word(";")]):
        if not start and word.text in FIND_ACTIONS:
            start = at + 1
        elif start and (word.text == ";" or (word.text == "+" and call.words[at - 1].text == "{}")):
            inner.append(Inner(start, _fill(list(call.words[start:at]), "{}")))
            start = 0
    # A variable or a brace could turn into an action.
    return Wrapping(inner=inner, certain=all(word.literal or not {"$", "{"} & set(word.text) for word in call.words))
