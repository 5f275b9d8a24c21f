"""Telling a program's options from its operands."""

from collections.abc import Collection, Sequence


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def leading_options(
    args: Sequence[str], valued: Collection[str], last: Collection[str] = (), signs: str = "-"
) -> tuple[dict[str, str], int]:
    """The options before the first operand, with their values, and that operand's index.

    As with getopt, short options cluster and a long one may be cut short. No option follows one in `last`.
    """
    options: dict[str, str] = {}
    at = 0
    while at < len(args) and len(args[at]) > 1 and args[at][0] in signs and not any(o in options for o in last):
        arg = args[at]
        at += 1
        if arg == "--":
            break
        if arg.startswith("--"):
            name, attached, value = arg.partition("=")
            if name not in valued:
                name = min((option for option in valued if option.startswith(name)), default=name)
        else:
            end = next((i for i in range(1, len(arg)) if "-" + arg[i] in valued), len(arg) - 1)
            options.update(("-" + letter, "") for letter in arg[1:end])
            name, attached, value = "-" + arg[end], arg[end + 1 :], arg[end + 1 :]
        if name in valued and not attached and at < len(args):
            value = args[at]
            at += 1
        options[name] = value
    return options, at


def operands(args: Sequence[str], valued: Collection[str] = ()) -> list[str]:
    """For a program that takes options anywhere."""
    return [arg for i, arg in enumerate(args) if not arg.startswith("-") and (i == 0 or args[i - 1] not in valued)]


def has_option(args: Sequence[str], letters: str, *long: str) -> bool:
    for arg in args:
        if arg == "--":
            break
        if arg.startswith("--"):
            if arg.partition("=")[0] in long:
                return True
        elif arg.startswith("-") and arg[1:].isalpha() and any(letter in arg for letter in letters):
            return True
    return False
