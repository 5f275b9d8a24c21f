"""Where streamed Markdown stands: in prose, or in code or a quotation, where markup is only an example."""

import re

_TOKEN = re.compile(r"`+|~+|\n|[^`~\n]+")
_SIGNIFICANT = re.compile(r"[`~\n]")
_LEAD_IN = " \t\r>-*+.)0123456789"


class Markdown:
    def __init__(self) -> None:
        self.line_blank = True
        self.last = "\n"
        self._lead_in = True
        """The line has nothing yet but list and quotation marks, so a fence may begin."""
        self._indent = 0
        self._quoted = False
        self._fence = ""
        self._fence_line = ""
        """Whether this line "opens" the fence or "closes" it, provided that nothing else follows."""
        self._span = 0
        self._run = 0
        """The length of the run of backticks or tildes that the text ends in."""

    @property
    def literal(self) -> bool:
        """Asked before a character that does not continue a run of backticks."""
        if self._fence or self._quoted or self._indent >= 4:
            return True
        return self._span != self._run if self._run and self.last == "`" else bool(self._span)

    def feed(self, text: str) -> None:
        if self._lead_in or self._run or self._fence_line or _SIGNIFICANT.search(text):
            for token in _TOKEN.findall(text):
                self._token(token)
        else:
            self.last = text[-1]

    def _token(self, token: str) -> None:
        if self._run and token[0] != self.last:
            self._end_run()
        if token == "\n":
            self._fence = "" if self._fence_line == "closes" else self._fence
            self._fence_line, self._span, self._indent, self._quoted = "", 0, 0, False
            self._lead_in = self.line_blank = True
        elif token[0] in "`~":
            self._run += len(token)
            self.line_blank = False
        else:
            words = token.lstrip()
            if self.line_blank:
                self._indent += len(token[: len(token) - len(words)].replace("\t", "    "))
                self._quoted = words.startswith(">")
            if words:
                self.line_blank = False
                self._lead_in = self._lead_in and not self._fence and not words.strip(_LEAD_IN)
                self._fence_line = "" if self._fence_line == "closes" else self._fence_line
        self.last = token[-1]

    def _end_run(self) -> None:
        run, self._run = self.last * self._run, 0
        if self._fence_line == "opens":
            if run[0] == self._fence[0] == "`":  # It was inline code after all.
                self._fence = self._fence_line = ""
        elif self._fence:
            self._fence_line = "closes" if self._lead_in and run.startswith(self._fence) else ""
        elif self._lead_in and len(run) >= 3:
            self._fence, self._fence_line = run, "opens"
        elif run[0] == "`" and self._span in (0, len(run)):
            self._span = len(run) - self._span
        self._lead_in = False
