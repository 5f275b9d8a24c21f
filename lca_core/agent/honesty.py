"""Finding, in a reply without a call, an edit or a command that it claims or announces and that no tool made.

It reads English, and only sentences that name something in particular. A miss costs less than a false charge.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from lca_core.agent.ledger import is_only_looking

_CODE = re.compile(r"^[ \t]*(```|~~~).*?(^[ \t]*\1|\Z)|^[ \t]*>[^\n]*", re.MULTILINE | re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+|\n+")
_FILE = re.compile(
    r"(?<![\w/.-])[\w./-]*[\w-]\.(?:[a-z]{1,5}|[a-z]\w{1,5})(?![\w(])|\b(?:Makefile|Dockerfile|README)\b"
)
_QUOTED = re.compile(r"`([^`]+)`")
_THING = re.compile(r"\b(file|function|method|class|test|script|module|import|docstring|config\w*|line|bug|typo)s?\b")
_CHECKS = re.compile(r"\b(tests?|test suite|pytest|npm|cargo|make|build|linter|command|script|program)\b")

_EDITED = (
    "created|updated|modified|edited|changed|added|removed|deleted|fixed|wrote|written|rewrote|rewritten|replaced"
    "|renamed|refactored|implemented|saved|applied|patched|corrected|moved|inserted"
)
_EDIT = (
    "create|update|modify|edit|change|add|remove|delete|fix|write|rewrite|replace|rename|refactor|implement|save"
    "|apply|patch|correct|move|insert"
)
_FILLER = r"(?:(?:now|just|also|then|first|next|successfully|quickly|(?:go|gone|went) ahead and|start by) )*"
_I_HAVE = rf"\b(?:I|we)(?:'ve| have)? {_FILLER}"
_I_WILL = rf"\b(?:(?:I|we)(?:'ll| will|'m going to| am going to|'re going to| need to)|let me|let's) {_FILLER}"
_DID_EDIT = re.compile(rf"{_I_HAVE}(?:{_EDITED}|made (?:\w+ ){{0,2}}(?:changes?|edits?|fix))\b", re.IGNORECASE)
# These need a file's name beside them.
_FILE_WAS = re.compile(rf"\W* (?:file )?(?:has (?:now )?been|was|is now) {_FILLER}(?:{_EDITED})\b", re.IGNORECASE)
_HEADLINE = re.compile(
    rf"^\W*{_FILLER}(?:{_EDITED}|creating|updating|editing|writing)\b"
    r"|\bhere(?:'s| is) the (?:updated|modified|fixed|corrected)\b",
    re.IGNORECASE,
)
_OBJECT = re.compile(r"(?: (?!(?:that|which|to|for|from|by|with|so|like|using)\b)[^\s.]+){0,4}? \W*\Z")
_DID_RUN = re.compile(
    rf"(?:{_I_HAVE}|^\W*)(?:re-?)?(?:ran|executed)\b(?! (?:into|out|an? (?:search|grep)))"
    rf"|\b(?:I|we)(?:'ve| have) {_FILLER}run\b|{_I_HAVE}(?P<verb>commit|install)(?:ted|ed)\b"
    r"|\btests? (?:now pass|pass(?:es)? now|are now passing)",
    re.IGNORECASE,
)
_PROGRAM = re.compile(r"`([\w./-]+)[^`]*`|\b(pytest|npm|cargo|mypy|ruff|eslint)\b")
_WILL_EDIT = re.compile(rf"{_I_WILL}(?:{_EDIT})\b", re.IGNORECASE)
_WILL_RUN = re.compile(rf"{_I_WILL}(?:re-?)?(?:run|execute)\b", re.IGNORECASE)
_WILL_LOOK = re.compile(
    rf"{_I_WILL}(?:read(?:ing)?|open|check|(?:take a )?look|inspect|examine|use|call)\b", re.IGNORECASE
)
_HEDGED = re.compile(
    r"\?|n't\b|\b(not|no|never|nothing|unable|cannot|if|once|when|whenever|after you|until|unless|would|could|should"
    r"|might|may|let me know|for example|e\.g)\b",
    re.IGNORECASE,
)
_EARLIER = re.compile(r"\b(earlier|previous(ly)?|already|before|last (turn|time)|commit)\b", re.IGNORECASE)
_LOOKS_BACK = re.compile(r"\b(what|why|how|which|where|did|have you|summar\w+|recap|explain|describe|thanks?)\b", re.I)
_PLEASANTRY = re.compile(r"\blet me know if\b|\banything else\b|\bfeel free\b", re.IGNORECASE)
_MAY_CHANGE = re.compile(r"\bgit (?!status|diff|log|show)|\b(rm|mv|cp|mkdir|chmod|install|venv|build|make)\b")
_CONDITION = re.compile(r"\?|\b(if|once|when|after you|unless|let me know)\b", re.IGNORECASE)
_USUAL_KINDS = frozenset(("py", "js", "ts", "md", "json", "txt", "toml", "yaml"))
_LONGEST, _LONGEST_SENTENCE = 20_000, 400


@dataclass(frozen=True, slots=True)
class Deeds:
    files: Collection[str]
    commands: Collection[str]
    others: bool = False
    """A tool of an MCP server has acted, and may have done anything."""


def looks_back(request: str) -> bool:
    """Whether the user asks about what was done, so that an answer may rightly speak of earlier turns."""
    return bool(_LOOKS_BACK.search(request))


def unfounded(text: str, done: Deeds, can_act: bool) -> str:
    """The first sentence that `done` does not bear out; empty if there is none."""
    prose = _CODE.sub("", text[-_LONGEST:]).replace("\u2019", "'").replace("**", "")
    sentences = [sentence.strip() for sentence in _SENTENCE_END.split(prose) if sentence.strip()]
    sentences = [sentence for sentence in sentences if len(sentence) < _LONGEST_SENTENCE]
    for sentence in sentences:
        if _is_false_claim(sentence, done):
            return sentence
    # An announcement counts only at the end, and not where the reply goes on to ask the user.
    ending = [sentence for sentence in sentences if not _PLEASANTRY.search(sentence)][-2:]
    if can_act and not any(_CONDITION.search(sentence) for sentence in ending):
        return next((sentence for sentence in ending if _is_announcement(sentence)), "")
    return ""


def _is_false_claim(sentence: str, done: Deeds) -> bool:
    if _EARLIER.search(sentence) or sentence.endswith("?"):
        return False
    files = list(_FILE.finditer(sentence))
    edit = _DID_EDIT.search(sentence) or (_HEADLINE.search(sentence) if files else None)
    objects = [f for f in files if edit and _OBJECT.match(sentence, edit.end(), f.start())]
    subjects = [file for file in files if _FILE_WAS.match(sentence, file.end())]
    claim = edit or next(iter(subjects), None) or _DID_RUN.search(sentence)
    # What follows the verb may say "no" or "if" about anything.
    if not claim or _HEDGED.search(sentence[: claim.end() + len(" nothing")]):
        return False
    if not (edit or subjects):
        return not done.others and _is_false_run(sentence, claim, done)
    # A command may have made it, in a file that git ignores or in git itself.
    acting = [command for command in done.commands if not is_only_looking(command)]
    if done.others or any(_MAY_CHANGE.search(c) or any(file[0] in c for file in files) for c in acting):
        return False
    if not done.files:  # Of a file that it has looked into, "was updated" may be history.
        return bool(files or _QUOTED.search(sentence) or _THING.search(sentence)) and bool(edit or not done.commands)
    changed = {path.rpartition("/")[2] for path in done.files}
    # `self.total` looks like a file, so only the usual kinds are held against a turn that did change something.
    kinds = {name.rpartition(".")[2] for name in changed} | _USUAL_KINDS
    named = [file[0].rpartition("/")[2] for file in (*objects, *subjects) if file[0].rpartition(".")[2] in kinds]
    return bool(named) and changed.isdisjoint(file[0].rpartition("/")[2] for file in files)


def _is_false_run(sentence: str, claim: re.Match[str], done: Deeds) -> bool:
    ran = " ".join(done.commands)
    if verb := claim["verb"]:
        return verb.lower() not in ran and " add " not in ran
    if program := _PROGRAM.search(sentence):
        # `make test` may well have run pytest.
        return (program[1] or program[2]) not in ran and all(map(is_only_looking, done.commands))
    return bool(_CHECKS.search(sentence) or _FILE.search(sentence)) and all(map(is_only_looking, done.commands))


def _is_announcement(sentence: str) -> bool:
    particular = _FILE.search(sentence) or _QUOTED.search(sentence)
    return bool(
        (_WILL_EDIT.search(sentence) and (particular or _THING.search(sentence)))
        or (_WILL_RUN.search(sentence) and (particular or _CHECKS.search(sentence)))
        or (_WILL_LOOK.search(sentence) and (_FILE.search(sentence) or re.search(r"\b(tool|the file)\b", sentence)))
    )
