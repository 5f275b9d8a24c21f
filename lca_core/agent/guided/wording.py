"""What plain English wording settles about a request. A very small model, if asked, gets these wrong half the time."""

import re

from lca_core.agent.guided.blocks import Block, blocks

_OPENING = r"(?:^|[.!?:;,]\s+|\b(?:please|and|then|(?:can|could|would|will) you|to|let's)\s+)"
_CHANGE = re.compile(
    _OPENING + r"(?:fix|change|add|create|write|make|rename|remove|delete|update|set|implement|replace|refactor|move"
    r"|give(?! me)|handle|correct|convert|increase|raise|lower|decrease|enable|disable|turn|switch|bump|put|use|edit)\b"
    r"|\b(?:it|that|which|this|they|\w+\(\)) (?:should|must|needs? to)\b|\b(?:I|we) (?:need|want) an?\b",
    re.IGNORECASE,
)
_QUESTION = re.compile(
    r"\s*(?:what|why|how|where|which|who|when|is|are|does|do I"
    r"|hi|hello|thanks|explain|describe|summari[sz]e|tell me|show me)\b",
    re.I,
)
_ASKS_TO_MEND = re.compile(r"[.!?]\s+(?:please |(?:can|could) you )?(?:fix|correct|make|change)\b", re.IGNORECASE)
_RUN = re.compile(r"\s*(?:please |(?:can|could) you )?(?:run|execute)\b", re.IGNORECASE)
_TAKES_AWAY = re.compile(r"\b(?:remove|delete|drop|rename|get rid|move|merge|inline)\b", re.IGNORECASE)
_WANTS_TESTS = re.compile(r"\b(?:add|write|create|update|extend)\b(?: \w+){0,3} tests?\b", re.IGNORECASE)
_WANTS_NEW = re.compile(
    r"\b(?:add|write|create|implement|need|want) "
    r"(?:(?!to |parameter|argument)\S+ ){0,5}?(?:function|method|class|helper)\b",
    re.I,
)


def wish(request: str) -> str:
    """`change`, `explain` or `run`; empty if the wording leaves it open."""
    if _QUESTION.match(request) and not _ASKS_TO_MEND.search(request):
        # "When the list is empty, it should return 0" is no question.
        return "change" if request.lower().startswith("when") and "?" not in request else "explain"
    return "change" if _CHANGE.search(request) else "run" if _RUN.match(request) else ""


def may_go(request: str) -> frozenset[str]:
    """The words of a request that takes something away, among which is its name."""
    return frozenset(re.findall(r"\w+", request) if _TAKES_AWAY.search(request) else ())


def renames(request: str) -> bool:
    return "rename" in request.lower()


def wants_tests(request: str) -> bool:
    return bool(_WANTS_TESTS.search(request))


def subject(request: str, text: str) -> Block | None:
    """The one definition of a file that the request is about. Shown more, a small model changes the wrong one."""
    words = set(re.findall(r"\w+", re.sub(r"(?<!\S)\S+\.[a-z]{1,4}\b(?!\()", " ", request)))
    named = [block for block in blocks(text.split("\n")) if block.name in words and not block.is_assignment]
    return named[0] if len(named) == 1 and not (may_go(request) or _WANTS_NEW.search(request)) else None
