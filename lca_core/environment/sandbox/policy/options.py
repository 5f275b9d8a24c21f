"""Telling a program's options from its operands."""

from collections.abc import Collection, Sequence


def names(text: str) -> frozenset[str]:
    """Split a list of names at its spaces."""
    return frozenset(text.split())


def leading_options(
    args: Sequence[str], valued: Collection[str], last: Collection[str] = (), signs: str = "-"
) -> tuple[dict[str, str], int]:
    """Return the options before the first operand, with their values, and that operand's index.

    `valued` are those that take a value. No option follows one in `last`. As with getopt, short options cluster and a
    long one may be cut short.
    """
    options: dict[str, str] = {}
    index = 0
    while index < len(args) and not any(option in options for option in last):
        arg = args[index]
        if len(arg) < 2 or arg[0] not in signs:
            break
        index += 1
        if arg == "--":
            break
        if arg.startswith("--"):
            name, equals, value = arg.partition("=")
            value_is_attached = bool(equals)
            if name not in valued:
                name = min((option for option in valued if option.startswith(name)), default=name)
        else:
            end = _last_letter_of_cluster(arg, valued)
            for letter in arg[1:end]:
                options["-" + letter] = ""
            name = "-" + arg[end]
            value = arg[end + 1 :]
            value_is_attached = bool(value)
        if name in valued and not value_is_attached and index < len(args):
            value = args[index]
            index += 1
        options[name] = value
    return options, index


def _last_letter_of_cluster(arg: str, valued: Collection[str]) -> int:
    """Return the index of the last option in a word such as `-xvfname`. Any text after it is its value."""
    for index in range(1, len(arg)):
        if "-" + arg[index] in valued:
            return index
    return len(arg) - 1


def operands(args: Sequence[str], valued: Collection[str] = ()) -> list[str]:
    """Return the operands of a program that takes options anywhere."""
    found = []
    for index, arg in enumerate(args):
        is_option_value = index > 0 and args[index - 1] in valued
        if not arg.startswith("-") and not is_option_value:
            found.append(arg)
    return found


def before_double_dash(args: Sequence[str]) -> Sequence[str]:
    return args[: args.index("--")] if "--" in args else args


def has_option(args: Sequence[str], letters: str, *long_options: str) -> bool:
    """Tell whether any of the short options in `letters`, or any of the long ones, is given."""
    for arg in before_double_dash(args):
        if arg.startswith("--"):
            if arg.partition("=")[0] in long_options:
                return True
        elif arg.startswith("-") and arg[1:].isalpha() and any(letter in arg for letter in letters):
            return True
    return False
