"""Visiting every command that a command line would run, and following what flows between them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lca_core.environment.sandbox.policy import denylist, git, network
from lca_core.environment.sandbox.policy.interpreters import unwrap_code
from lca_core.environment.sandbox.policy.limits import (
    MAX_COMMANDS,
    MAX_LENGTH,
    MAX_TOTAL_LENGTH,
    MAX_WRAPPERS,
    LimitError,
    check_depth,
)
from lca_core.environment.sandbox.policy.rules import Rule
from lca_core.environment.sandbox.policy.scanner import Reading, scan
from lca_core.environment.sandbox.policy.syntax import Call, Command, Dialect, Script, Word, shorten
from lca_core.environment.sandbox.policy.wrappers import Cover, Inner, Wrapping, unwrap_command

SYSTEM_PROGRAM = re.compile(r"(?:/(?:usr/)?bin/)?[a-z]+")
"""`./timeout` is the project's own program, whatever its name."""


@dataclass(slots=True)
class Findings:
    refusal: str = ""
    network: str = ""
    git_config: str = ""
    covered: bool = True
    readings: list[Reading] = field(default_factory=list)
    """`covered` holds only if all of these are certain."""


@dataclass(frozen=True, slots=True)
class Stream:
    """What is known of a command's input or output."""

    download: str = ""
    """The program, if any, whose download is part of it."""
    text: Word | None = None


@dataclass(frozen=True, slots=True)
class Scope:
    dialect: Dialect
    allow: Sequence[Rule]
    depth: int = 0
    wrappers: int = 0


def review(command: str, dialect: Dialect, allow: Sequence[Rule], deny: Sequence[Rule]) -> Findings:
    """Raises only `LimitError`."""
    if len(command) > MAX_LENGTH:
        raise LimitError(f"it is longer than {MAX_LENGTH:,} characters")
    walk = _Walk(allow, deny)
    walk.read(command, Stream(), Scope(dialect, allow))
    return walk.found


class _Walk:
    def __init__(self, allow: Sequence[Rule], deny: Sequence[Rule]) -> None:
        self.found = Findings()
        self._allow, self._deny = allow, deny
        self._length = self._commands = 0
        self._folder = ""

    def read(self, text: str, stdin: Stream, scope: Scope) -> Stream:
        download = ""
        # Models write bash for cmd.exe too, and ported tools honour its quotes.
        for dialect in (Dialect.CMD, Dialect.BASH) if scope.dialect is Dialect.CMD else (scope.dialect,):
            self._length += len(text)
            if self._length > MAX_TOTAL_LENGTH:
                raise LimitError(f"its nested scripts add up to more than {MAX_TOTAL_LENGTH:,} characters")
            reading = scan(text, dialect, scope.depth)
            self.found.readings.append(reading)
            self.found.covered &= bool(reading.script)
            download = self._script(reading.script, stdin, replace(scope, dialect=dialect)).download or download
        return Stream(download)

    def _refuse(self, part: str, reason: str) -> None:
        self.found.refusal = self.found.refusal or denylist.refuse(shorten(part), reason)

    def _script(self, script: Script, stdin: Stream, scope: Scope) -> Stream:
        scope = replace(scope, depth=scope.depth + 1)
        check_depth(scope.depth)
        folder, download, stream = self._folder, "", Stream()
        for pipeline in script:
            stream = _inexact(stdin)
            for command in pipeline:
                stream = self._command(command, stream, scope)
            download = download or stream.download
        self._folder = folder
        return Stream(download, stream.text if len(script) == 1 else None)

    def _expand(self, word: Word, stdin: Stream, scope: Scope) -> Word:
        for source in word.sources:
            if download := self._script(source, stdin, scope).download:
                word = replace(word, download=download)
        return word

    def _command(self, command: Command, stdin: Stream, scope: Scope) -> Stream:
        self._commands += 1
        if self._commands > MAX_COMMANDS:
            raise LimitError(f"it holds more than {MAX_COMMANDS:,} commands")
        words = [self._expand(word, stdin, scope) for word in command.words]
        data = [self._expand(word, stdin, scope) for word in command.data]
        stdin = self._redirect(command, stdin, scope)
        writes = [redirect.target for redirect in command.redirects if redirect.writes_file]
        if command.function and denylist.is_fork_bomb(command):
            self._refuse(f"{command.function}()", denylist.FORK_BOMB)
        output = self._script(command.body, stdin, scope) if command.body else Stream()
        if words:
            printed = self._call(Call.of(words), writes, stdin, scope)
            output = Stream(output.download or printed.download, printed.text)
        elif writes or not (command.body or data):
            self.found.covered = False
        for word in (*words, *data, *(redirect.target for redirect in command.redirects)):
            for sink in word.sinks:
                self._script(sink, output, scope)
        return output

    def _redirect(self, command: Command, stdin: Stream, scope: Scope) -> Stream:
        """Returns the command's input."""
        piped = stdin
        for redirect in command.redirects:
            target = self._expand(redirect.target, piped, scope)
            if not redirect.is_text and network.SOCKET_PATH.match(target.text):
                target = replace(target, download=shorten(target.text))
                self.found.network = self.found.network or target.download
            if redirect.writes_file and denylist.is_disk(target.text):
                self._refuse(f"{redirect.operator} {target.text}", denylist.ERASES_DISK)
            if redirect.operator.startswith("<"):
                # It may be for another descriptor, which leaves the earlier input in place.
                stdin = Stream(target.download or stdin.download, target if redirect.is_text else _inexact(stdin).text)
        return stdin

    def _call(self, call: Call, writes: list[Word], stdin: Stream, scope: Scope) -> Stream:
        rules = [rule for rule in scope.allow if rule.covers(call, writes)]
        if not call.words:
            self.found.covered &= bool(rules)
            return Stream()
        wrapping = unwrap_command(call, stdin.download) or unwrap_code(call, scope.dialect) or Wrapping()
        self._check(call, wrapping, stdin)
        fed = stdin.text if wrapping.runs_input and wrapping.input_dialect else None
        # A command on one line can consume part of the next, and so change what the shell reads there.
        self.found.covered &= not (fed and "\n" in fed.text.strip())
        inner = [Inner(len(call.words), [fed], wrapping.input_dialect)] if fed else wrapping.inner
        plain = wrapping.cover is Cover.INNER and SYSTEM_PROGRAM.fullmatch(call.words[0].text)
        transparent = plain and inner and not call.assignments and not writes
        self.found.covered &= bool(rules or transparent) and wrapping.certain and call.words[0].literal
        download = (
            network.downloader(call) or stdin.download or next((w.download for w in call.words if w.download), "")
        )
        text = _printed(call, stdin)
        for part in inner:
            allow = [*self._allow, *_inherited(rules, call, wrapping, part)]
            output = self._inner(part, Stream() if fed else stdin, replace(scope, allow=allow))
            download, text = download or output.download, output.text
        if call.name in ("cd", "pushd", "popd"):
            target = call.words[-1] if call.args else Word("~" if call.name == "cd" else "-", literal=False)
            self._folder = "" if target.text == "-" else denylist.resolve(target.text, target.literal, self._folder)
        return Stream(download, text)

    def _inner(self, inner: Inner, stdin: Stream, scope: Scope) -> Stream:
        if scope.wrappers >= MAX_WRAPPERS:
            raise LimitError(f"it nests more than {MAX_WRAPPERS} wrappers")
        scope = replace(scope, wrappers=scope.wrappers + 1)
        if inner.dialect is None:
            return self._call(Call.of(inner.words), [], stdin, scope)
        self.found.covered &= all(word.literal for word in inner.words)
        return self.read(" ".join(word.text for word in inner.words), stdin, replace(scope, dialect=inner.dialect))

    def _check(self, call: Call, wrapping: Wrapping, stdin: Stream) -> None:
        found = self.found
        if reason := denylist.objection(call, self._folder):
            self._refuse(str(call), reason)
        for rule in self._deny:
            denied = rule.denies(call)
            found.covered &= denied is False
            if denied:
                self._refuse(str(call), f"{denylist.USER_RULE} (`{shorten(' '.join(rule.words))}`)")
        code = [*wrapping.code, *(word for inner in wrapping.inner if inner.dialect for word in inner.words)]
        if source := next((word.download for word in code if word.download), ""):
            self._refuse(f"{call.name} $({source} …)", denylist.RUNS_DOWNLOAD)
        if wrapping.runs_input and stdin.download:
            self._refuse(f"{stdin.download} … | {call.name}", denylist.RUNS_DOWNLOAD)
        if call.words[0].download and call.words[0].text == "$_":
            self._refuse(f"$({call.words[0].download} …)", denylist.RUNS_DOWNLOAD)
        wrapped = {at for inner in wrapping.inner for at in range(inner.start, inner.start + len(inner.words))}
        own = [arg for at, arg in enumerate(call.args, 1) if at not in wrapped]
        found.network = found.network or network.network_use(call, own)
        found.git_config = found.git_config or git.config_write(call)


def _inherited(rules: list[Rule], call: Call, wrapping: Wrapping, inner: Inner) -> list[Rule]:
    """What the rules that cover a wrapper say about the command inside it."""
    start = len(call.assignments) + inner.start
    if inner.dialect:
        return [Rule(())] if any(len(rule.words) >= start + len(inner.words) for rule in rules) else []
    return [rule.past(start) for rule in rules if wrapping.cover is Cover.OUTER or len(rule.words) > start]


def _printed(call: Call, stdin: Stream) -> Word | None:
    """Roughly what the call prints, in case a shell reads it. It is never literal, so never certain."""
    if call.name in ("echo", "printf"):
        text = " ".join(arg for arg in call.args if arg not in ("-e", "-n", "%s", "%s\\n"))
        return Word(text.replace("\\n", "\n"), literal=False)
    return _inexact(stdin).text if call.name in ("cat", "tee") else None


def _inexact(stream: Stream) -> Stream:
    """For a reader that may get only part of the text, or other text."""
    return Stream(stream.download, replace(stream.text, literal=False)) if stream.text else stream
