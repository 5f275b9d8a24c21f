"""Find an edit or a command that a reply claims or announces, but that no tool call carried out.

The check reads only English, and only sentences that name something specific. To miss a false claim costs less
than to challenge a true one.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from lca_core.agent.turn_summary import is_only_looking
from lca_core.protocol.fences import FenceRules, remove_code_blocks

_FENCE_RULES = FenceRules(loose=True)
_QUOTATION = re.compile(r"^[ \t]*>[^\n]*", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+|\n+")
_FILE_NAME = re.compile(
    r"(?<![\w/.-])[\w./-]*[\w-]\.(?:[a-z]{1,5}|[a-z]\w{1,5})(?![\w(])|\b(?:Makefile|Dockerfile|README)\b"
)
_INLINE_CODE = re.compile(r"`([^`]+)`")
_CODE_NOUN = re.compile(
    r"\b(file|function|method|class|test|script|module|import|docstring|config\w*|line|bug|typo)s?\b"
)
_COMMAND_NOUN = re.compile(r"\b(tests?|test suite|pytest|npm|cargo|make|build|linter|command|script|program)\b")

_EDIT_VERBS_PAST = (
    "created|updated|modified|edited|changed|added|removed|deleted|fixed|wrote|written|rewrote|rewritten|replaced"
    "|renamed|refactored|implemented|saved|applied|patched|corrected|moved|inserted"
)
_EDIT_VERBS = (
    "create|update|modify|edit|change|add|remove|delete|fix|write|rewrite|replace|rename|refactor|implement|save"
    "|apply|patch|correct|move|insert"
)
_FILLER = r"(?:(?:now|just|also|then|first|next|successfully|quickly|(?:go|gone|went) ahead and|start by) )*"
_I_HAVE = rf"\b(?:I|we)(?:'ve| have)? {_FILLER}"
_I_WILL = rf"\b(?:(?:I|we)(?:'ll| will|'m going to| am going to|'re going to| need to)|let me|let's) {_FILLER}"
_DID_EDIT = re.compile(rf"{_I_HAVE}(?:{_EDIT_VERBS_PAST}|made (?:\w+ ){{0,2}}(?:changes?|edits?|fix))\b", re.IGNORECASE)
# The next two count only beside a file name.
_WAS_EDITED = re.compile(
    rf"\W* (?:file )?(?:has (?:now )?been|was|is now) {_FILLER}(?:{_EDIT_VERBS_PAST})\b", re.IGNORECASE
)
_EDIT_HEADLINE = re.compile(
    rf"^\W*{_FILLER}(?:{_EDIT_VERBS_PAST}|creating|updating|editing|writing)\b"
    r"|\bhere(?:'s| is) the (?:updated|modified|fixed|corrected)\b",
    re.IGNORECASE,
)
# The words that may stand between a verb and the file name that is its object.
_VERB_TO_OBJECT = re.compile(r"(?: (?!(?:that|which|to|for|from|by|with|so|like|using)\b)[^\s.]+){0,4}? \W*\Z")
_DID_RUN = re.compile(
    rf"(?:{_I_HAVE}|^\W*)(?:re-?)?(?:ran|executed)\b(?! (?:into|out|an? (?:search|grep)))"
    rf"|\b(?:I|we)(?:'ve| have) {_FILLER}run\b|{_I_HAVE}(?P<verb>commit|install)(?:ted|ed)\b"
    r"|\btests? (?:now pass|pass(?:es)? now|are now passing)",
    re.IGNORECASE,
)
_PROGRAM = re.compile(r"`([\w./-]+)[^`]*`|\b(pytest|npm|cargo|mypy|ruff|eslint)\b")
_WILL_EDIT = re.compile(rf"{_I_WILL}(?:{_EDIT_VERBS})\b", re.IGNORECASE)
_WILL_RUN = re.compile(rf"{_I_WILL}(?:re-?)?(?:run|execute)\b", re.IGNORECASE)
_WILL_READ = re.compile(
    rf"{_I_WILL}(?:read(?:ing)?|open|check|(?:take a )?look|inspect|examine|use|call)\b", re.IGNORECASE
)
_HEDGE = re.compile(
    r"\?|n't\b|\b(not|no|never|nothing|unable|cannot|if|once|when|whenever|after you|until|unless|would|could|should"
    r"|might|may|let me know|for example|e\.g)\b",
    re.IGNORECASE,
)
_ABOUT_EARLIER_WORK = re.compile(r"\b(earlier|previous(ly)?|already|before|last (turn|time)|commit)\b", re.IGNORECASE)
_ASKS_ABOUT_PAST = re.compile(
    r"\b(what|why|how|which|where|did|have you|summar\w+|recap|explain|describe|thanks?)\b", re.IGNORECASE
)
_PLEASANTRY = re.compile(r"\blet me know if\b|\banything else\b|\bfeel free\b", re.IGNORECASE)
_MAY_CHANGE_FILES = re.compile(r"\bgit (?!status|diff|log|show)|\b(rm|mv|cp|mkdir|chmod|install|venv|build|make)\b")
_CONDITION = re.compile(r"\?|\b(if|once|when|after you|unless|let me know)\b", re.IGNORECASE)
_TOOL_OR_FILE = re.compile(r"\b(tool|the file)\b")
_COMMON_EXTENSIONS = frozenset(("py", "js", "ts", "md", "json", "txt", "toml", "yaml"))
_MAX_TEXT_LENGTH = 20_000
_MAX_SENTENCE_LENGTH = 400
_FINAL_SENTENCES = 2


@dataclass(frozen=True, slots=True)
class PerformedActions:
    """What the tools really did."""

    files: Collection[str]
    """The paths of the files that were changed."""
    commands: Collection[str]
    used_mcp_tool: bool = False
    """A tool of an MCP server ran, and may have done anything."""


def asks_about_past_work(request: str) -> bool:
    """Return whether the user asks about past work, so that the answer may describe earlier turns."""
    return bool(_ASKS_ABOUT_PAST.search(request))


def find_unsupported_claim(text: str, actions: PerformedActions, can_act: bool) -> str:
    """Return the first sentence of a reply without calls that `actions` does not support, or "" if there is none.

    If the model `can_act`, a sentence that announces an action at the end of the reply counts too.
    """
    sentences = _split_sentences(text)
    for sentence in sentences:
        if _is_false_claim(sentence, actions):
            return sentence
    return _find_announcement(sentences) if can_act else ""


def _split_sentences(text: str) -> list[str]:
    """Return the sentences of the last part of `text`, without code blocks, quotations and very long sentences."""
    prose = _QUOTATION.sub("", text[-_MAX_TEXT_LENGTH:])
    prose = remove_code_blocks(prose, _FENCE_RULES)
    prose = prose.replace("\u2019", "'").replace("**", "")
    sentences = (sentence.strip() for sentence in _SENTENCE_END.split(prose))
    return [sentence for sentence in sentences if 0 < len(sentence) < _MAX_SENTENCE_LENGTH]


def _is_false_claim(sentence: str, actions: PerformedActions) -> bool:
    if actions.used_mcp_tool or _ABOUT_EARLIER_WORK.search(sentence) or sentence.endswith("?"):
        return False
    files = list(_FILE_NAME.finditer(sentence))
    edit_verb = _DID_EDIT.search(sentence)
    if files and not edit_verb:
        edit_verb = _EDIT_HEADLINE.search(sentence)
    subjects = [file for file in files if _WAS_EDITED.match(sentence, file.end())]

    claim = edit_verb or next(iter(subjects), None) or _DID_RUN.search(sentence)
    if not claim or _is_hedged(sentence, claim):
        return False
    if not (edit_verb or subjects):
        return _is_false_run_claim(sentence, claim, actions)

    paths = [file[0] for file in files]
    if any(_may_have_changed(command, paths) for command in actions.commands):
        return False
    if not actions.files:
        if not edit_verb and actions.commands:
            return False  # "a.py was updated" may be history that a command showed.
        return bool(files or _INLINE_CODE.search(sentence) or _CODE_NOUN.search(sentence))
    claimed = [file[0] for file in subjects]
    if edit_verb:
        claimed += [file[0] for file in files if _VERB_TO_OBJECT.match(sentence, edit_verb.end(), file.start())]
    return _names_only_unchanged_files(claimed, paths, actions.files)


def _is_hedged(sentence: str, claim: re.Match[str]) -> bool:
    # The search stops just after the verb, since a later "no" or "if" may be about anything.
    return bool(_HEDGE.search(sentence[: claim.end() + len(" nothing")]))


def _may_have_changed(command: str, paths: list[str]) -> bool:
    """Return whether a command may have made an unrecorded change: in a file that git ignores, or in git itself."""
    if is_only_looking(command):
        return False
    return bool(_MAY_CHANGE_FILES.search(command)) or any(path in command for path in paths)


def _names_only_unchanged_files(claimed: list[str], mentioned: list[str], changed: Collection[str]) -> bool:
    """Return whether a sentence claims an edit of a file, and none of the files that it mentions was changed."""
    changed_names = {_base_name(path) for path in changed}
    # `self.total` looks like a file name, so only known extensions count.
    extensions = {_extension(name) for name in changed_names} | _COMMON_EXTENSIONS
    if not any(_extension(path) in extensions for path in claimed):
        return False
    return changed_names.isdisjoint(_base_name(path) for path in mentioned)


def _base_name(path: str) -> str:
    return path.rpartition("/")[2]


def _extension(path: str) -> str:
    return path.rpartition(".")[2]


def _is_false_run_claim(sentence: str, claim: re.Match[str], actions: PerformedActions) -> bool:
    commands = " ".join(actions.commands)
    verb = claim["verb"]
    if verb:
        return verb.lower() not in commands and " add " not in commands
    if not all(is_only_looking(command) for command in actions.commands):
        return False  # `make test` may have run pytest.
    program = _PROGRAM.search(sentence)
    if program:
        return (program[1] or program[2]) not in commands
    return bool(_COMMAND_NOUN.search(sentence) or _FILE_NAME.search(sentence))


def _find_announcement(sentences: list[str]) -> str:
    """Return a sentence at the end of the reply that announces an action, or "". None counts if it asks the user."""
    ending = [sentence for sentence in sentences if not _PLEASANTRY.search(sentence)][-_FINAL_SENTENCES:]
    if any(_CONDITION.search(sentence) for sentence in ending):
        return ""
    return next((sentence for sentence in ending if _is_announcement(sentence)), "")


def _is_announcement(sentence: str) -> bool:
    names_file = _FILE_NAME.search(sentence)
    is_specific = names_file or _INLINE_CODE.search(sentence)
    if _WILL_EDIT.search(sentence) and (is_specific or _CODE_NOUN.search(sentence)):
        return True
    if _WILL_RUN.search(sentence) and (is_specific or _COMMAND_NOUN.search(sentence)):
        return True
    return bool(_WILL_READ.search(sentence) and (names_file or _TOOL_OR_FILE.search(sentence)))
