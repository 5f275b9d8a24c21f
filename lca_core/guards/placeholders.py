"""Reading the placeholders in what a model writes: restoring them, and refusing those that it has miscopied."""

import re
from collections.abc import Collection

from lca_core.guards.secrets import PLACEHOLDER, Redactor
from lca_core.protocol.errors import ToolError

_DIGITS = slice(len("[SECRET_"), -1)
_NEAR_PLACEHOLDER = (
    r"(?i)(?P<open>[\[<{(]\\?\s*+)?secret(?:\\*+[_ :-]|%5F)*+(?P<digits>[0-9a-z]{5,12}+)(?P<close>\\?\])?"
)
_UNFINISHED_PLACEHOLDER = r"\[SECRET\\?_(?:[0-9a-f]{0,4}|[0-9a-f]*+(?:\.\.\.|…)|[xX*]++)\\?\]"
_WRAPPED_PLACEHOLDER = rf"(?:\[|\$\{{|\{{\{{ ?|<)(?P<placeholder>{PLACEHOLDER.pattern})(?:\]| ?\}}++|>)"
_MAX_MISCOPIED_DIGITS = 2
_MASK_WORD = (
    r"(?:redacted|hidden|masked|censored|omitted|removed|unchanged|secret|placeholder|sensitive|filtered"
    r"|existing|original|same|keep)"
)
_MASK = (
    rf"(?i)[\[<](?:[\w-]{{1,20}}[ _])?{_MASK_WORD}(?:[ _:-][\w -]{{0,30}})?[\]>](?![^<\n]*</)"
    r"|(?-i:\b(?:REDACTED|MASKED|(?:[A-Z]++_)?PLACEHOLDER)\b)"
    rf"""|(?<=[=:"'>] |.[=:"'>])(?:redacted|hidden|masked|unchanged|\w{{0,12}}(?:\.\.\.|…))(?![^\s"'@<,;])"""
    r"|(?<![/*])\*{3,}+(?!/)|[•●█]{3,}|(?<![a-z0-9])x{4,}+(?![a-z0-9])"
)


def restore(redactor: Redactor, text: str, current_text: str) -> tuple[str, set[str]]:
    """Put the secrets back into `text`, for a file that now holds `current_text`. Return them too.

    Raises ToolError for a placeholder that stands for nothing or is miscopied, unless the file has that very text.
    """
    restored = set()

    def restore_one(match: re.Match[str]) -> str:
        value = redactor.value_of(match[0])
        if match[0] in current_text and (value is None or value not in current_text):
            return match[0]
        if value is None:
            raise _unknown_placeholder(redactor, match[0])
        restored.add(value)
        return value

    refuse_near_placeholders(redactor, text, current_text)
    for wrapped in re.finditer(_WRAPPED_PLACEHOLDER, text):
        value = redactor.value_of(wrapped["placeholder"])
        if value and wrapped[0].replace(wrapped["placeholder"], value) not in current_text:
            raise _miscopied(wrapped[0], wrapped["placeholder"])
    return PLACEHOLDER.sub(restore_one, text), restored


def refuse_placeholder(text: str) -> None:
    """Raise ToolError if text that is meant for a program contains a placeholder."""
    placeholder = PLACEHOLDER.search(text)
    if placeholder:
        raise ToolError(
            f"Refused: {placeholder[0]} stands for a secret, and works only in the file tools and in existing paths. "
            "Have the program read the value from its file."
        )


def refuse_near_placeholders(redactor: Redactor, text: str, current_text: str = "") -> None:
    """Raise ToolError if `text` has a miscopied placeholder that `current_text` lacks."""
    text = PLACEHOLDER.sub(" ", text)
    known = redactor.placeholders()
    # A resumed chat has placeholders of secrets that have not been met again, so this one is known by its form alone.
    for match in re.finditer(r"SECRET\\?_(?=\d*+[a-f])([0-9a-f]{8})\b", text):
        if match[0] not in current_text:
            raise _miscopied(match[0], _nearest(match[1], known))
    if not known:
        return
    for match in re.finditer(_NEAR_PLACEHOLDER, text):
        meant = _nearest(match["digits"], known)
        has_its_form = match["open"] and match["close"] and re.fullmatch(r"(?=.*\d)[0-9a-f]+", match["digits"])
        if (meant or has_its_form) and match[0] not in current_text:
            raise _miscopied(match[0], meant)
    for match in re.finditer(_UNFINISHED_PLACEHOLDER, text):
        if match[0] not in current_text:
            raise _miscopied(match[0], "")
    for digits in re.findall(r"(?<![0-9A-Za-z])[0-9a-f]{8}(?![0-9A-Za-z])", text):
        if redactor.value_of(f"[SECRET_{digits}]") and digits not in current_text:
            raise _miscopied(digits, f"[SECRET_{digits}]")


def refuse_masks(redactor: Redactor, removed: Collection[str], old_text: str, new_text: str) -> None:
    """Raise ToolError if an edit that removes these secrets adds a mask such as `***` or `[REDACTED]`."""
    old_lines = set(map(str.strip, old_text.splitlines()))
    for line in new_text.splitlines():
        mask = None if line.strip() in old_lines else re.search(_MASK, line)
        if mask and new_text.count(mask[0]) > old_text.count(mask[0]):
            placeholders = ", ".join(sorted(map(redactor.placeholder, removed))[:5])
            raise ToolError(
                f"Nothing was written: {mask[0]} would replace a real secret. To keep the secret, copy its placeholder "
                f"exactly: {placeholders}. To remove it, leave the value empty or read it from a variable."
            )


def refuse_lost_quotes(redactor: Redactor, restored: Collection[str], old_text: str, new_text: str) -> None:
    """Raise ToolError if an edit takes the quotes off a secret that needs them, which the model cannot see."""
    for value in restored:
        if not re.search(r"""[\s#$'"]""", value) or value not in new_text:
            continue
        was_quoted = f'"{value}"' in old_text or f"'{value}'" in old_text
        line_starts = (part.rpartition("\n")[2] for part in new_text.split(value)[:-1])
        if was_quoted and not any('"' in start or "'" in start for start in line_starts):
            raise ToolError(
                f"Nothing was written: {redactor.placeholder(value)} has special characters. Keep its quotes."
            )


def _nearest(digits: str, placeholders: Collection[str]) -> str:
    """Return the placeholder whose digits these nearly are, or "" if there is none."""
    from rapidfuzz.distance import OSA

    digits = digits.lower()
    for placeholder in placeholders:
        own = placeholder[_DIGITS]
        if own.startswith(digits) or OSA.distance(digits, own) <= _MAX_MISCOPIED_DIGITS:
            return placeholder
    return ""


def _miscopied(written: str, meant: str) -> ToolError:
    advice = f"Write exactly {meant}" if meant else "Copy the placeholder exactly as the file shows it"
    return ToolError(f"Nothing was done: {written} is a miscopied placeholder. {advice}, with its brackets.")


def _unknown_placeholder(redactor: Redactor, placeholder: str) -> ToolError:
    meant = _nearest(placeholder[_DIGITS], redactor.placeholders())
    if meant:
        return _miscopied(placeholder, meant)
    return ToolError(
        f"Nothing was done: {placeholder} stands for no known secret. "
        "Read the file that it came from again, and copy its placeholder exactly."
    )
