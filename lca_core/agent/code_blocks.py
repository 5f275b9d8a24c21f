"""Extract the code, or the text of a whole file, from a model's reply."""

import re
from difflib import SequenceMatcher

from lca_core.protocol.fences import CodeBlock, FenceRules, find_code_blocks, remove_code_blocks

# A fence that is indented further is part of the code, such as an example in a docstring.
_FENCE_RULES = FenceRules(opening_prefix=" {0,3}", closing_prefix=" {0,3}")
_WRAPPER_RULES = FenceRules(opening_prefix="", allow_tildes=False)
_MARKDOWN_LANGUAGES = ("markdown", "md", "mdx")
_MARKDOWN_EXTENSIONS = (".md", ".mdx", ".markdown")
_PROSE_EXTENSIONS = (*_MARKDOWN_EXTENSIONS, ".txt", ".rst", ".adoc", ".org", ".tex")
_CHAT_OPENING = re.compile(
    r"(sure|certainly|of course|sorry|unfortunately|here('s| is| are)"
    r"|I('m| am| can| need| do| would| have)|as an|please|could you|what|which)\b",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r"\s*[A-Z][a-z'\u2019]*,?( [^\s=(){};]+)+[.!?:](\s|$)")
_REFUSAL = re.compile(
    r"\s*(I (cannot|can['\u2019]t|won['\u2019]t|will not|apologi[sz]e)|No changes? (is |are )?(needed|required))\b"
)
_MAX_COMPARED_WORDS = 2_000


def closed_blocks(reply: str) -> list[CodeBlock]:
    """Return the fenced blocks. One that is never closed is left out, since it may be cut off."""
    return [block for block in find_code_blocks(reply, _FENCE_RULES) if block.is_closed]


def extract_code_blocks(reply: str) -> list[str]:
    return [block.code for block in closed_blocks(reply)]


def text_beside_code(reply: str) -> str:
    """Return what a reply says outside its code blocks. Without a block, all of it is taken for code."""
    return remove_code_blocks(reply, _FENCE_RULES).strip() if closed_blocks(reply) else ""


def best_code_block(reply: str, old: str) -> str | None:
    """Return the code block that is most likely the new version of `old`, or None if the reply has no block.

    That is the block most similar to `old` that does not just quote it. If `old` is blank, it is the longest.
    """
    blocks = extract_code_blocks(reply)
    candidates = [code for code in blocks if code.strip() not in old] or blocks
    if len(candidates) < 2 or not old.strip():
        return max(candidates, key=len, default=None)
    old_words = old.split()[:_MAX_COMPARED_WORDS]

    def similarity(code: str) -> float:
        return SequenceMatcher(None, old_words, code.split()[:_MAX_COMPARED_WORDS]).ratio()

    return max(candidates, key=similarity)


def extract_file_text(reply: str, name: str, old: str) -> str | None:
    """Return the text that a reply gives for the file `name`, or None if it gives none.

    The text need not be fenced, and a Markdown file may contain fences itself.
    """
    if _is_only_chat(reply, name, old):
        return None
    text = reply.strip("\n")
    if name.lower().endswith(_MARKDOWN_EXTENSIONS):
        document = _unwrap_markdown(text)
        if document:
            return document
        if text.startswith(("#", "---")):
            return text + "\n"
    code = best_code_block(text, old)
    if code is not None:
        return code
    if not text.strip() or "```" in text or _CHAT_OPENING.match(text.lstrip()):
        return None
    return text + "\n"


def _unwrap_markdown(text: str) -> str:
    """Return the lines between the first `markdown` fence and the last line that could close it, or "".

    Models wrap a document in a fence that is no longer than the fences inside it.
    """
    lines = text.split("\n")
    for first, line in enumerate(lines):
        fence = _WRAPPER_RULES.parse_opening(line)
        if fence and fence.info.rstrip(" \t").lower() in _MARKDOWN_LANGUAGES:
            rest = lines[first + 1 :]
            closings = [index for index, later in enumerate(rest) if later.rstrip(" \t") == fence.marker]
            document = rest[: max(closings, default=0)]
            return "".join(f"{document_line}\n" for document_line in document)
    return ""


def _is_only_chat(reply: str, name: str, old: str) -> bool:
    """Return whether a reply has no code block and speaks to the user instead of giving the file."""
    if extract_code_blocks(reply):
        return False
    is_new_without_extension = not old and "." not in name
    if name.lower().endswith(_PROSE_EXTENSIONS) or _SENTENCE.match(old) or is_new_without_extension:
        # The file itself may begin with a sentence.
        return bool(_REFUSAL.match(reply))
    return bool(_SENTENCE.match(reply))
