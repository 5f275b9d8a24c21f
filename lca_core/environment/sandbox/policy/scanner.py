"""Finding the commands in any text, well formed or not.

tree-sitter-bash drops commands without an error (see `grammar`), and reads neither PowerShell nor cmd.exe. So the
search for commands rests on this reader, and certainty on both agreeing.
"""

import re
from dataclasses import dataclass

from lca_core.environment.sandbox.policy.syntax import ASSIGNMENT, Command, Dialect, Redirect, Script, Word
from lca_core.environment.sandbox.policy.words import ARITHMETIC, Notes, WordReader

WORD_END = r"(?![^ \t\n;&|()<>])"
GROUPS = {"(": ")", "{": "}", "if": "fi", "while": "done", "until": "done"}
OPENERS = r"\{|if|while|until|for|select|case|function|\[\["
OPENER = re.compile(rf"\(|(?:{OPENERS}){WORD_END}")
CLOSER = re.compile(rf"\)|(?:\}}|fi|done|esac){WORD_END}")
CONNECTIVE = re.compile(rf"(?:then|elif|else|do|!|coproc){WORD_END}")
TIMED_GROUP = re.compile(rf"time[ \t]++(?:-p[ \t]++)?(?=\(|(?:!|{OPENERS}){WORD_END})")
WINDOWS_OPENER = re.compile(r"[({]")
WINDOWS_CLOSER = re.compile(r"[)}]")
WINDOWS_PREFIX = re.compile(r"@|\$[\w:]++[ \t]*+=")
BLANKS = re.compile(r"(?:[ \t]|\\\n)*+(?:#[^\n]*+)?")
WINDOWS_BLANKS = re.compile(r"[ \t\r]*+")
SEPARATOR = re.compile(r"&&|\|\||;|&(?!>)")
PIPE = re.compile(r"\|&?")
CASE_BREAK = re.compile(r";;&?|;&")
REDIRECT = re.compile(r"(?:[0-9]++|\{\w++\})?(<<<|<<-?|<[>&]|>[>&|]|[<>](?!\())|(&>>?)")
NO_PARAMETERS = re.compile(r"[ \t]*+\([ \t]*+\)")
LINE = re.compile(r"([^\n]*+)\n?")
CONTINUED_LINE = re.compile(r"((?:[^\n\\]|\\.?)*+)\n?", re.DOTALL)
LOOP_VARIABLE = re.compile(r"(?!path$|.*proxy$)[a-z_][a-z0-9_]*|[A-Z]")
"""Names that no program is likely to read. A loop assigns its variable, and `PATH` would do."""
DOUBTFUL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]|[^ \t]\\\n")


@dataclass(frozen=True, slots=True)
class Reading:
    text: str
    script: Script
    doubtful: bool
    landmarks: list[str]


def scan(text: str, dialect: Dialect = Dialect.BASH, depth: int = 0) -> Reading:
    """Raises only `LimitError`."""
    notes = Notes(doubtful=dialect is not Dialect.BASH or bool(DOUBTFUL.search(text)))
    script = Scanner(text, dialect, depth, notes).script()
    return Reading(text, script, notes.doubtful, notes.landmarks)


class Scanner(WordReader):
    def __init__(self, text: str, dialect: Dialect, depth: int, notes: Notes) -> None:
        super().__init__(text, dialect, depth, notes)
        self._heredocs: list[tuple[Redirect, bool]] = []
        """Those whose body starts on the next line, and whether it is expanded."""
        self._open_parentheses = 0

    def script(self, closer: str = "") -> Script:
        script: Script = []
        piped = False
        self._open_parentheses += closer == ")"
        with self.deeper():
            while self._more():
                if self._newline() or self._connective():
                    continue
                if closer == "esac" and self.take(CASE_BREAK):
                    script.append([Command(data=self._patterns())])
                elif self.take(SEPARATOR):
                    piped = False
                elif self.take(PIPE):
                    piped = bool(script)
                elif found := self.take(CLOSER if self.is_bash else WINDOWS_CLOSER):
                    if found[0] == closer:
                        break
                    self.notes.doubtful = True
                else:
                    if not piped:
                        script.append([])
                    script[-1].append(self._command())
                    piped = False
            else:
                self.notes.doubtful |= bool(closer or piped or self._heredocs)
        self._open_parentheses -= closer == ")"
        return script

    def words_until(self, closer: str) -> list[Word]:
        words = []
        with self.deeper():
            while self._more() and not self.skip(closer):
                if word := self.word():
                    words.append(word)
                elif not self._newline():
                    self.at += 1
        return words

    def _more(self) -> bool:
        self.take(BLANKS if self.is_bash else WINDOWS_BLANKS)
        return self.at < len(self.text)

    def _connective(self) -> bool:
        return bool(self.take(CONNECTIVE) or self.take(TIMED_GROUP) if self.is_bash else self.take(WINDOWS_PREFIX))

    def _newline(self) -> bool:
        if not self.skip("\n"):
            return False
        for redirect, expanded in self._heredocs:
            body = self._heredoc(redirect, expanded)
            redirect.target = self.embedded(body).interpolated() if expanded else Word(body)
        self._heredocs.clear()
        return True

    def _heredoc(self, redirect: Redirect, expanded: bool) -> str:
        delimiter, lines = redirect.target.text, list[str]()
        while self.peek() and (match := self.take(CONTINUED_LINE if expanded else LINE)):
            line = match[1].replace("\\\n", "").lstrip("\t" if redirect.operator == "<<-" else "")
            if line == delimiter:
                return "".join(lines)
            if self._open_parentheses and line.startswith(delimiter + ")"):
                self.at = match.end(1) - len(line) + len(delimiter)
                break
            lines.append(line + "\n")
        self.notes.doubtful = True
        return "".join(lines)

    def _command(self) -> Command:
        command = Command()
        compound = self._compound(command)
        named = False
        while self._more():
            start = self.at
            if self._redirect(command):
                continue
            if compound and self.is_bash and not self.text.startswith(".", self.at):
                break
            if word := self.word():
                written = self.text[start : self.at]
                if not named and not ASSIGNMENT.match(written):
                    if self.is_bash and self.take(NO_PARAMETERS):
                        return self._function(word.text)
                    named = True
                    self.notes.landmarks.append(written)
                    # Quoted, `A=1` is a program, which `Call` would take for an assignment.
                    self.notes.doubtful |= bool(ASSIGNMENT.match(word.text))
                # To dash, `&>` ends one command and these words are the next.
                self.notes.doubtful |= bool(command.redirects) and command.redirects[-1].operator.startswith("&")
                command.words.append(word)
            elif opener := self.take(WINDOWS_OPENER):
                self.notes.doubtful = True
                command.words.append(Word("$_", literal=False, sources=(self.script(GROUPS[opener[0]]),)))
            else:
                break
        return command

    def _compound(self, command: Command) -> bool:
        if self.is_bash and self.peek() == "(" and (arithmetic := self.take(ARITHMETIC)):
            command.data = [self.embedded(arithmetic[1]).interpolated()]
            return True
        opener = self.take(OPENER if self.is_bash else WINDOWS_OPENER)
        match opener[0] if opener else "":
            case "":
                return False
            case "[[":
                command.data = self.words_until("]]")
            case "for" | "select":
                command.data = self._loop_header()
                command.body = self.script("done")
            case "case":
                command.data = [*self._words(2), *self._patterns()]
                command.body = self.script("esac")
            case "function":
                command.function = "".join(word.text for word in self._words(1))
                self.take(NO_PARAMETERS)
                command.body = self._function(command.function).body
            case keyword:
                command.body = self.script(GROUPS[keyword])
        return True

    def _words(self, most: int) -> list[Word]:
        words: list[Word] = []
        while len(words) < most and self._more() and (word := self.word()):
            words.append(word)
        return words

    def _loop_header(self) -> list[Word]:
        variable = self._words(1)
        self.notes.doubtful |= not (variable and LOOP_VARIABLE.fullmatch(variable[0].text))
        self._more()
        return self._words(len(self.text)) if self.skip("in") else []

    def _patterns(self) -> list[Word]:
        while self._more() and self._newline():
            pass
        return [] if CLOSER.match(self.text, self.at) else self.words_until(")")

    def _function(self, name: str) -> Command:
        self.notes.doubtful = True
        while self._more() and self._newline():
            pass
        with self.deeper():
            return Command(body=[[self._command()]], function=name)

    def _redirect(self, command: Command) -> bool:
        operator = self.take(REDIRECT)
        if not operator:
            return False
        self._more()
        start = self.at
        target = self.word()
        # `{name}>file` assigns a variable, and the text after `3<<` is not the command's input.
        self.notes.doubtful |= target is None or operator[0].startswith("{")
        self.notes.doubtful |= "<<" in operator[0] and operator[0][0] != "<"
        self.notes.landmarks.append(">")
        redirect = Redirect(operator[1] or operator[2], target or Word(""))
        command.redirects.append(redirect)
        if self.is_bash and redirect.operator in ("<<", "<<-"):
            self._heredocs.append((redirect, not re.search(r"""['"\\]""", self.text[start : self.at])))
        return True
