"""Finds personal data in what a person types. Every scan is linear in the length of the text."""

import re
from collections.abc import Callable, Iterator

_EMAIL = r"(?<![\w.%+-])[\w.%+-]{1,64}+@(?:[^\W_][\w-]{0,62}+\.){1,8}[^\W\d_]{2,24}+(?![\w@-]|\.\w)"
_FILE_SUFFIX = (
    "png|jpe?g|gif|svg|webp|avif|ico|js|mjs|jsx|ts|tsx|css|json|lua|txt|html|ya?ml|service|socket|timer|target|patch"
)
_REMOTE_COMMAND = r"\b(?:ssh|scp|sftp|rsync|mosh|ssh-copy-id) (?:-\S+ (?:[^\s-]\S* )?)*$"

# A number that is part of a longer word, path, version or UUID is none of these.
_NUMBER_START = r"(?<![\w/+])(?<!\w[.-])"
_NUMBER_END = r"(?!\w|[./-]\w)"
_CARD = r"[2-6]\d{3}(?:\d{9,15}|(?P<gap>[ -])(?:\d{6}(?P=gap)\d{4,5}|\d{4}(?P=gap)\d{4}(?P=gap)\d{4}))"
_CARD_ISSUERS = (
    r"4\d{15}(?:\d{3})?|4\d{12}"  # Visa
    r"|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720|220[0-4])\d{12}"  # Mastercard, Mir
    r"|3[47]\d{13}|3(?:0[0-5]|[689]\d)\d{11}"  # American Express, Diners Club
    r"|(?:6011|64[4-9]\d|6[25]\d\d|352[89]|35[3-8]\d)\d{12}(?:\d{3})?"  # Discover, UnionPay, JCB
)
_IBAN = r"[A-Z]{2}\d\d(?:[A-Z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: [A-Z0-9]{1,3})?)"
_US_SSN = r"(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}"
_UK_NINO = r"(?!BG|GB|KN|NK|NT|TN|ZZ)[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z](?: ?\d\d){3} ?[A-D]"
_BRAZILIAN_CPF = r"\d{3}\.\d{3}\.\d{3}-\d\d"
_SPANISH_DNI = r"\d{8}-?[A-Z]"
_CHINESE_ID = r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dX]"
_PHONES = (
    r"\+[1-9]\d{0,14}+(?:[ .-]?\(\d{1,4}\)\d{0,8}+)?(?:[ .-]\d{1,10}+){0,6}",
    r"(?:1[ -])?\([2-9]\d\d\) ?\d{3}[ .-]\d{4}",
    r"(?:1[.-])?[2-9]\d\d(?P<gap>[.-])\d{3}(?P=gap)\d{4}",
    r"\(0\d{1,4}\) ?\d{3,4}[ -]?\d{3,4}",
    r"0[1-9]\d[ -]\d{4}[ -]\d{4}|0[1-9]\d\d[ -]\d{3}[ -]\d{4}|07\d{3}[ -]\d{6}",
)
# A signed decimal, a date or an IP address can also follow a plus sign, for example in a diff.
_NOT_A_PHONE = r"\+(?:\d+\.\d+|\d{4}-\d\d-\d\d.*|\d{1,3}(?:\.\d{1,3}){3}|\d{1,9}|\d+0{6}|2147483647|4294967295)"
_MIN_PHONE_DIGITS = 8
_MAX_PHONE_DIGITS = 15
_MIN_IBAN_LENGTH = 15
_EMAIL_CONTEXT_LENGTH = 120
_DNI_CHECK_LETTERS = "TRWAGMYFPDXBNJZSQVHLCKE"


def find_personal_data(text: str) -> list[tuple[int, int, str]]:
    """Return sorted, disjoint spans of personal data: each is a start, an end, and the kind in words for the user."""
    spans = [(start, end, "e-mail address") for start, end in _find_email_addresses(text)]
    if re.search(r"\d\d", text):
        spans += [(start, end, "ID number") for start, end in _find_ibans(text)]
        spans += _find_numbers(text)
    # Where spans overlap, the first one wins, and of those the longest.
    spans.sort(key=lambda span: (span[0], -span[1]))
    disjoint = []
    previous_end = 0
    for start, end, kind in spans:
        if start >= previous_end:
            disjoint.append((start, end, kind))
            previous_end = end
    return disjoint


def _find_numbers(text: str) -> Iterator[tuple[int, int, str]]:
    for kind, pattern, is_valid in _number_formats():
        for match in re.finditer(f"{_NUMBER_START}(?:{pattern}){_NUMBER_END}", text, re.ASCII):
            if is_valid is None or is_valid(match[0]):
                yield match.start(), match.end(), kind


def _number_formats() -> Iterator[tuple[str, str, Callable[[str], bool] | None]]:
    """Yield each format's kind, its pattern, and the further check of a match if it has one."""
    yield "card number", _CARD, _is_card
    yield "ID number", _US_SSN, None
    yield "ID number", _UK_NINO, None
    yield "ID number", _BRAZILIAN_CPF, _is_brazilian_cpf
    yield "ID number", _SPANISH_DNI, _is_spanish_dni
    yield "ID number", _CHINESE_ID, _is_chinese_id
    for pattern in _PHONES:
        yield "phone number", pattern, _is_phone


def _find_email_addresses(text: str) -> Iterator[tuple[int, int]]:
    if "@" not in text:
        return
    for match in re.finditer(_EMAIL, text):
        start, end = match.span()
        user, _, host = match[0].partition("@")
        is_file_name = re.fullmatch(_FILE_SUFFIX, host.rpartition(".")[2])
        if user == "git" or not user.strip(".%+-") or is_file_name:
            continue
        preceding = text[max(0, start - _EMAIL_CONTEXT_LENGTH) : start]
        is_login = re.search(r"://[^\s/?]*$", preceding) or re.search(_REMOTE_COMMAND, preceding)
        is_remote_path = re.match(r":[\w/~]", text[end : end + 2])
        if not is_login and not is_remote_path:
            address = match[0].lstrip(".%+-")
            yield end - len(address), end


def _find_ibans(text: str) -> Iterator[tuple[int, int]]:
    for match in re.finditer(rf"\b{_IBAN}\b", text, re.ASCII):
        # The last group may be a word that follows the number, such as BIC.
        for candidate in (match[0], match[0].rpartition(" ")[0]):
            compact = candidate.replace(" ", "")
            if _is_iban(compact):
                is_hash = re.fullmatch(r"[0-9A-F]{32}", compact)
                if not is_hash:
                    yield match.start(), match.start() + len(candidate)
                break


def _is_iban(compact: str) -> bool:
    """Apply the mod 97 check: the first four characters move to the end, and letters count from 10 to 35."""
    if len(compact) < _MIN_IBAN_LENGTH:
        return False
    rearranged = compact[4:] + compact[:4]
    as_digits = "".join(str(int(character, 36)) for character in rearranged)
    return int(as_digits) % 97 == 1


def _digits(number: str) -> list[int]:
    return [int(character) for character in number if character.isdigit()]


def _is_card(number: str) -> bool:
    return _passes_luhn_check(_digits(number)) and bool(re.fullmatch(_CARD_ISSUERS, re.sub(r"\D", "", number)))


def _passes_luhn_check(digits: list[int]) -> bool:
    total = 0
    for position, digit in enumerate(reversed(digits)):
        value = digit * 2 if position % 2 else digit
        total += value // 10 + value % 10
    return total % 10 == 0


def _is_phone(number: str) -> bool:
    return _MIN_PHONE_DIGITS <= len(_digits(number)) <= _MAX_PHONE_DIGITS and not re.fullmatch(_NOT_A_PHONE, number)


def _is_brazilian_cpf(number: str) -> bool:
    digits = _digits(number)
    return digits[9] == _cpf_check_digit(digits[:9]) and digits[10] == _cpf_check_digit(digits[:10])


def _cpf_check_digit(digits: list[int]) -> int:
    weighted_sum = sum(digit * weight for weight, digit in enumerate(reversed(digits), 2))
    return weighted_sum * 10 % 11 % 10


def _is_spanish_dni(number: str) -> bool:
    is_date = re.match(r"20[0-3]\d[01]\d[0-3]\d", number)
    return not is_date and number[-1] == _DNI_CHECK_LETTERS[int(number[:8]) % len(_DNI_CHECK_LETTERS)]


def _is_chinese_id(number: str) -> bool:
    """Apply the ISO 7064 MOD 11-2 check, in which X stands for 10."""
    values = [10 if character == "X" else int(character) for character in number]
    weighted_sum: int = sum(value * 2**position for position, value in enumerate(reversed(values)))
    return weighted_sum % 11 == 1
