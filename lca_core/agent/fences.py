"""Code in Markdown fences, going to a model and coming from one."""

import re
from difflib import SequenceMatcher

# A fence that is never closed matches too, without the last group, or every later one would be tried in turn.
_FENCED = re.compile(r"(?ms)^ {0,3}(`{3,}+|~{3,}+)[^`\n]*+\n(?:(.*?)^ {0,3}\1[`~]*+[ \t]*$|.*)")
_OUTERMOST = re.compile(r"(?ims)^(`{3,})(?:markdown|md|mdx)[ \t]*\n(?:(.*\n)\1[ \t]*$)?")
_TALK = re.compile(
    r"(sure|certainly|of course|sorry|unfortunately|here('s| is| are)"
    r"|I('m| am| can| need| do| would| have)|as an|please|could you|what|which)\b",
    re.I,
)
_PROSE_FILES = (".md", ".mdx", ".markdown", ".txt", ".rst", ".adoc", ".org", ".tex")
_SENTENCE = re.compile(r"\s*[A-Z][a-z'\u2019]*,?( [^\s=(){};]+)+[.!?:](\s|$)")
_REFUSAL = re.compile(
    r"\s*(I (cannot|can['\u2019]t|won['\u2019]t|will not|apologi[sz]e)|No changes? (is |are )?(needed|required))\b"
)
_COMPARED_WORDS = 2_000


def blocks_in(reply: str) -> list[str]:
    return [match[2] for match in _FENCED.finditer(reply) if match[2] is not None]


def likeliest(reply: str, old: str) -> str | None:
    """The block that is most like `old` without being a part of it, or the longest; None if there is none."""
    found = blocks_in(reply)
    changed = [code for code in found if code.strip() not in old] or found
    if len(changed) < 2 or not old.strip():
        return max(changed, key=len, default=None)
    words = old.split()[:_COMPARED_WORDS]
    return max(changed, key=lambda code: SequenceMatcher(None, words, code.split()[:_COMPARED_WORDS]).ratio())


def file_in(reply: str, name: str, old: str) -> str | None:
    """The text that a reply gives for a file. It may be bare, and a Markdown file may have fences of its own."""
    if _is_talk(reply, name, old):
        return None
    text = reply.strip("\n")
    if name.lower().endswith((".md", ".mdx", ".markdown")):
        if (outer := _OUTERMOST.search(text)) and outer[2]:
            return outer[2]
        if text.startswith(("#", "---")):
            return text + "\n"
    if (code := likeliest(text, old)) is not None:
        return code
    return text + "\n" if text.strip() and "```" not in text and not _TALK.match(text.lstrip()) else None


def _is_talk(reply: str, name: str, old: str) -> bool:
    """A reply with no fence that begins as a sentence does, unless that is what the file holds."""
    if blocks_in(reply):
        return False
    prose = name.lower().endswith(_PROSE_FILES) or _SENTENCE.match(old) or not (old or "." in name)
    return bool((_REFUSAL if prose else _SENTENCE).match(reply))
