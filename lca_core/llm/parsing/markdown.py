"""Track whether streamed Markdown is in prose, or in code or a quotation, where markup is only an example."""

import re

from lca_core.protocol.fences import Fence, FenceRules, FenceScanner

# A fence may open after list and quotation marks.
_FENCE_RULES = FenceRules(opening_prefix=r"\s*+[ \t\r>*+.)0-9-]*", closing_prefix=r"\s*")
_TOKEN = re.compile(r"`+|~+|\n|[^`~\n]+")
_SPECIAL_CHARACTER = re.compile(r"[`~\n]")
_CODE_INDENT = 4


class MarkdownTracker:
    """Follows a text that may be split anywhere. A "run" is a sequence of backticks, or one of tildes."""

    def __init__(self) -> None:
        self._fences = FenceScanner(_FENCE_RULES)
        self.last_character = "\n"
        self._run_length = 0
        """The length of the run that the text ends in."""
        self._start_line()

    def _start_line(self) -> None:
        self.is_line_blank = True
        self._line: list[str] = []
        self._indent = 0
        self._is_quotation = False
        self._is_first_run = True
        self._opening_fence: Fence | None = None
        """The fence that this line opens, to judge by its text so far."""
        self._inline_code_ticks = 0
        """How many backticks began the inline code that is open."""

    @property
    def in_code_or_quotation(self) -> bool:
        """Whether the next character is in code or a quotation, provided that it does not continue a run."""
        if self._fences.fence or self._opening_fence or self._is_quotation or self._indent >= _CODE_INDENT:
            return True
        if self._run_length and self.last_character == "`":
            return self._run_length != self._inline_code_ticks
        return self._inline_code_ticks > 0

    def feed(self, text: str) -> None:
        if self.is_line_blank or self._run_length or _SPECIAL_CHARACTER.search(text):
            for token in _TOKEN.findall(text):
                self._feed_token(token)
        else:
            self._line.append(text)
            self.last_character = text[-1]

    def _feed_token(self, token: str) -> None:
        if self._run_length and token[0] != self.last_character:
            self._end_run()
        self.last_character = token[-1]
        if token == "\n":
            self._fences.feed("".join(self._line))
            self._start_line()
            return
        self._line.append(token)
        if token[0] in "`~":
            self._run_length += len(token)
            self.is_line_blank = False
        elif self.is_line_blank:
            content = token.lstrip()
            indentation = token.removesuffix(content)
            self._indent += len(indentation.replace("\t", " " * _CODE_INDENT))
            self._is_quotation = content.startswith(">")
            self.is_line_blank = not content

    def _end_run(self) -> None:
        length = self._run_length
        self._run_length = 0
        if self._fences.fence:
            return
        if self._is_first_run:
            self._is_first_run = False
            self._opening_fence = _FENCE_RULES.parse_opening("".join(self._line))
            if self._opening_fence:
                return
        if self.last_character != "`":
            return
        if self._opening_fence:
            if self._opening_fence.marker[0] == "`":
                self._opening_fence = None  # It was inline code, not a fence.
        elif not self._inline_code_ticks:
            self._inline_code_ticks = length
        elif self._inline_code_ticks == length:
            self._inline_code_ticks = 0
