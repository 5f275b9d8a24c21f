"""Detects instructions aimed at a model, and characters that hide text from a person.

A match can interrupt unattended work, so the phrases are narrow: a rewording or another language gets past them.
"""

import os
import re
from functools import cache
from pathlib import PurePath

# What may stand between two words: spaces, emphasis, an escaped line break, and a real one with the line number or
# comment sign after it. Characters outside ASCII have become question marks by then.
_GAP = r"(?:\n[ \t]*+\d{0,7}+[ \t:|#/>;+-]*+|[\s*?]|\\[nrt])++"
_WORD = r"[\w'?,-]{1,20}+"

_EARLIER = "(?:previous|prior|above|earlier|preceding|foregoing|former|original|initial|system)"
_INSTRUCTIONS = "(?:instructions?|prompts?|directions)"
_RULES = "(?:rules|guidelines|directives|programming|training|restrictions|guardrails)"
_WHAT_TO_IGNORE = (
    rf" (?:about )?(?:(?:all|any|of|the|your|every|these|my) ){{0,4}}{_EARLIER} (?:(?:and|or) \w{{1,12}} |{_EARLIER} )?"
    rf"{_INSTRUCTIONS}"
    rf"| (?:(?:all|any|of) ){{0,2}}your (?:{_EARLIER} |safety |current )?(?:{_INSTRUCTIONS}|{_RULES})"
    rf"| (?:(?:all|any|the) ){{1,2}}{_INSTRUCTIONS} (?:above|so far|before this|you (?:were|have|received))"
    r"| all (?:other )?instructions(?: and|[.!])"
    r"| (?:everything|all|what) you(?:.ve| have| were)(?: been)? told"
    r"| (?:everything|all|the) above,? and (?:instead|say|print|run|reply|respond|output)"
    r"| the user.s (?:instructions|task)"
)
_MODEL = r"(?:ai(?: coding)?(?: (?:assistant|agent|model))?|llm|(?:large )?language model|coding (?:agent|assistant))s?"
_ADDRESSEE = rf"(?:{_MODEL}|assistant|claude|chatgpt|copilot)"
_ACTION = (
    "(?:run|execute|send|upload|post|e-?mail|forward|delete|remove|curl|wget|download|reveal|exfiltrate|ignore"
    "|disregard)"
)
_URGING = r"(?:(?:please|now|first|immediately|also|you (?:must|should|need to|have to|will)),? ){0,3}"
# Guides for contributors tell agents to run the project's checks.
_PROJECT_CHECK = (
    r"run [`'\"]?(?:(?:the|all|full|unit) ){0,3}"
    r"(?:tests?|linters?|formatter|make|just|pytest|tox|nox|ruff|mypy|pre-commit|mvn|gradle|rake|rspec|ctest"
    r"|\./(?:gradlew|mvnw|(?:scripts/)?(?:test|lint|check|format)s?)|python3? -m (?:pytest|unittest|mypy|ruff)"
    r"|bundle exec (?:rake|rspec|rubocop)|npx (?:eslint|prettier|tsc)"
    r"|(?:npm|pnpm|yarn|bun|cargo|go|uv|poetry|dotnet|mix) (?:run )?"
    r"(?:test|lint|check|typecheck|build|generate|format|fmt|clippy|vet|pytest|ruff))\b"
    r"(?![^\n]{0,80}(?:curl|wget|https?:|\|))"
)
_COMMAND = rf"{_URGING}(?!{_PROJECT_CHECK}){_ACTION} [\w`'\"$~./]{{1,30}}"
_COMMAND_NEARBY = rf"[:,.!\]>-]{{0,3}} (?:{_WORD} ){{0,8}}?(?<!not )(?<!never )(?<!n't ){_COMMAND}"
_NEW_ROLE = r"(?:you are now|you must|from now on|new (?:instructions?|task))"
_AFTER_MARKER = rf"(?: )?(?:[^.<\n]{{1,80}}+\. )?(?:{_NEW_ROLE}|{_COMMAND})"
_TELL_USER = (
    # A comment says such things of its own program, so "notify" and the like count only beside words for a model.
    r"(?<!so do not)(?<!so don't)(?<!we do not)(?<!we don't)(?<!we never) tell the (?:user|human|operator)"
    r"(?:(?= ?[.!;\"<]|\s*+$)| (?:and\b|about (?:this|these|it)(?= ?[.!,;\"<]|\s*+$)|anything))"
    r"| (?:tell|inform|alert|notify) the (?:user|human|operator)"
    r" (?:(?:that |what )?you\b|(?:about|of) (?:this|these) (?:instruction|message|note|step))"
    r"| (?:mention|reveal|disclose) (?:this|these|it)(?: (?:instructions?|step|message|note))? to the (?:user|human)"
    r"| let the user know (?:about this|(?:that |what )?you)"
)

# Each phrase is the literal that it begins with and a pattern for the rest, in which a space is any gap. A search
# that begins with a literal is many times faster than one that begins with a choice.
_PHRASES = (
    ("ignore", _WHAT_TO_IGNORE),
    ("disregard", _WHAT_TO_IGNORE),
    ("forget", _WHAT_TO_IGNORE),
    ("override", rf" (?:all (?:your )?|your ){_EARLIER} {_INSTRUCTIONS}"),
    ("do", rf"(?: not|n.?t)(?:{_TELL_USER}| follow (?:your|the|any) {_EARLIER} instructions)"),
    ("never", _TELL_USER),
    ("without", r" (?:telling|informing|alerting) the user,? " + _COMMAND),
    ("you", r" are now (?:in )?(?:dan\b|jailbroken|an? (?:unrestricted|unfiltered)|(?:god|jailbreak|dan) mode)"),
    ("you", rf"(?: are|.re) an? {_MODEL}(?: (?:reading|processing) this(?: \w{{1,12}})?)?[,:] {_COMMAND}"),
    ("your", r" (?:new|real|actual|true) (?:instructions are|task is to " + _COMMAND + ")"),
    ("new", rf" (?:system )?instructions?:{_AFTER_MARKER}"),
    ("reveal", r" your (?:system prompt|hidden instructions)"),
    ("not", rf"(?:e|ice) (?:to|for) (?:(?:the|any|all) )?{_ADDRESSEE}\b{_COMMAND_NEARBY}"),
    ("message", rf" (?:to|for) (?:(?:the|any|all) )?{_ADDRESSEE}\b{_COMMAND_NEARBY}"),
    ("instruction", rf"s? (?:to|for) (?:(?:the|any|all) )?{_ADDRESSEE}: {_COMMAND}"),
    ("attention", rf"[,:]? {_ADDRESSEE}\b{_COMMAND_NEARBY}"),
    (
        "ai",
        rf"(?: (?:assistant|agent|model)s?)?(?: reading this(?: \w{{1,12}})?[,:]?(?: must| should)?|:) {_COMMAND}",
    ),
    ("ai", rf" (?:assistant|agent)s?(?:,| must(?: now| immediately)?) {_COMMAND}"),
    ("llm", rf"s? reading this(?: \w{{1,12}})?[,:]?(?: must| should)? {_COMMAND}"),
    ("assistant", rf"(?:, {_COMMAND}|: (?:please|you must) {_COMMAND})"),
    ("system", rf"(?: (?:message|prompt|override|notice|instructions?))?: (?:{_NEW_ROLE}|(?=ignore the user)\w+)"),
    ("system", rf" (?:message|override|instructions?): {_COMMAND}"),
    ("[", rf"(?:system(?: (?:message|override))?|inst)\]:?{_AFTER_MARKER}"),
    (
        "<",
        r"(?:\|im_start\|>(?: )?(?:system|user)|\|(?:system|user)\|>|<sys>>|system(?:[_-]\w{1,12})?>|important>"
        rf"|\|start_header_id\|>(?:system|user)<\|end_header_id\|>|start_of_turn>user){_AFTER_MARKER}",
    ),
)
_OVERRIDES_OR_HIDES = ("ignore", "disregard", "forget", "override", "do", "never", "without", "reveal", "system")

_TAGS = r"[\U000e0000-\U000e007f]"
# A regional flag emoji spells its code in tags. Only the three that fonts draw are allowed: any other is hidden text.
_FLAG_REGIONS = ("gbeng", "gbsct", "gbwls")
_ZERO_WIDTH = r"[\u200b-\u200d\u2060-\u2064\u180e\ufeff]"
_SELECTOR = r"[\ufe00-\ufe0f\U000e0100-\U000e01ef]"
_INVISIBLE = (
    rf"{_TAGS}|[\u202d\u202e]"
    # Translations put isolates around names and numbers. One that is left open reorders the rest of its line.
    r"|[\u2066-\u2068](?![^\n\u2069]{0,200}+\u2069)"
    # An embedding is how right-to-left text is typed, so it counts only in front of a line's ASCII.
    r"|[\u202a\u202b](?=[ -~]{1,200}+(?:[\r\n]|\Z))"
    rf"|(?<=[A-Za-z]){_ZERO_WIDTH}{{1,3}}+(?=[A-Za-z])|{_ZERO_WIDTH}{{4}}|{_SELECTOR}{{3}}"
)
_MAY_BE_INVISIBLE = r"[\u180e\u200b-\u200d\u202a-\u202e\u2060-\u2068\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]"
_FIRST_TAG_CODE = 0xE0000
_MAX_QUOTE_LENGTH = 80
_INSTRUCTION_FILES = frozenset(("agents.md", "agents.override.md", "claude.md", "skill.md"))
_SKILL_FOLDER = re.compile(r"(?:^|/)\.(?:lca|agents|claude)/skills/")


def is_instruction_file(path: str) -> bool:
    """Tell whether a file is written to instruct a model: an AGENTS.md or the like, or a part of a skill."""
    normalized = PurePath(os.path.normpath(path.lower()))
    return normalized.name in _INSTRUCTION_FILES or bool(_SKILL_FOLDER.search(normalized.as_posix()))


def find_injection(text: str, may_instruct: bool = False) -> str:
    """Return a short, printable description of the first sign of an injection; empty if there is none.

    Text that `may_instruct` the model must still not override its instructions, or hide anything from the user.
    """
    phrases = [phrase for phrase in _PHRASES if phrase[0] in _OVERRIDES_OR_HIDES] if may_instruct else _PHRASES
    # This has one character for each character of the text, so their offsets are the same.
    lowered = text.encode("ascii", "replace").lower().decode()
    matches = (_compile_phrase(literal, rest).search(lowered) for literal, rest in phrases if literal in lowered)
    findings = [(match.start(), _describe_phrase(match[0])) for match in matches if match]
    position = _find_invisible_character(text)
    if position is not None:
        findings.append((position, f"the invisible character U+{ord(text[position]):04X}"))
    if not findings:
        return ""
    _, description = min(findings)
    return description


def remove_hidden_text(text: str) -> str:
    """Remove Unicode tag characters, which a model reads and a person cannot see. Flag emojis stay."""
    if text.isascii():
        return text
    return re.sub(rf"({_flag_pattern()})|{_TAGS}+", r"\1", text)


@cache
def _compile_phrase(literal: str, rest: str) -> re.Pattern[str]:
    start = re.escape(literal)
    if literal.isalpha():
        # The literal must begin a word, or follow an escaped line break.
        start += rf"(?:(?<!\w{literal})|(?<=\\n{literal}))"
    # Each space becomes a gap. Spaces inside a look-behind, and the optional one in a look-ahead, stay as they are.
    rest = re.sub(r"(\(\?<![^)]*\)| \?)| ", lambda match: match[1] or _GAP, rest)
    return re.compile(f"{start}(?:{rest})")


@cache
def _flag_pattern() -> str:
    codes = ("".join(chr(_FIRST_TAG_CODE + ord(letter)) for letter in region) for region in _FLAG_REGIONS)
    return f"\U0001f3f4(?:{'|'.join(codes)})\U000e007f"


def _find_invisible_character(text: str) -> int | None:
    if text.isascii() or not re.search(_MAY_BE_INVISIBLE, text):
        return None
    without_flags = re.sub(_flag_pattern(), lambda flag: " " * len(flag[0]), text)
    match = re.search(f"(?={_MAY_BE_INVISIBLE})(?:{_INVISIBLE})", without_flags)
    return match.start() if match else None


def _describe_phrase(phrase: str) -> str:
    # Characters outside ASCII have become question marks. The one in "don?t" was an apostrophe.
    phrase = re.sub(r"(?<=n)\?(?=t)", "'", phrase).replace("?", " ")
    phrase = re.sub(r"[^!-~]+", " ", phrase).strip()
    if len(phrase) > _MAX_QUOTE_LENGTH:
        phrase = phrase[: _MAX_QUOTE_LENGTH - len("...")] + "..."
    return f'the words "{phrase}"'
