"""@PR and @Issue, through the user's own gh, which holds the credentials and knows the host."""

import re
from dataclasses import replace

from lca_core.commands.references.git import Repository
from lca_core.commands.references.kind import Found, Kind
from lca_core.commands.references.scope import Scope
from lca_core.config.nesting import load_json
from lca_core.environment.files.programs import Program
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Json
from lca_core.protocol.text import counted

_FIELDS = "title,state,author,url,body,comments"
_QUIET = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GH_PAGER": "cat", "NO_COLOR": "1"}
_FILE_NAME = re.compile(r'^(?:--- "?a/|\+\+\+ "?b/|rename (?:from|to) "?|diff --git .* "?b/)(.+?)"?\t?$', re.MULTILINE)


async def _issue(argument: str, scope: Scope) -> Found:
    number = _number(argument)
    return _thread(f"Issue #{number}", await (await _gh(scope)).run("issue", "view", number, "--json", _FIELDS))


async def _pull_request(argument: str, scope: Scope) -> Found:
    number, gh = _number(argument), await _gh(scope)
    found = _thread(f"PR #{number}", await gh.run("pr", "view", number, "--json", f"{_FIELDS},reviews"))
    try:
        patch = (await gh.run("pr", "diff", number, "--color", "never")).decode(errors="replace")
    except UsageError as error:  # GitHub gives none for a very large change.
        return replace(found, text=f"{found.text}\n\n[No diff: {error.message}]", summary=f"{found.summary}, no diff")
    files = "".join(_screened(file, scope) for file in re.split(r"^(?=diff --git )", patch, flags=re.MULTILINE))
    return replace(found, text=f"{found.text}\n\n## Diff\n\n````diff\n{files.rstrip()}\n````")


def _number(argument: str) -> str:
    if not (number := re.fullmatch("#?([0-9]{1,9})", argument)):
        raise UsageError("It takes a number, such as 12.")
    return number[1]


async def _gh(scope: Scope) -> Program:
    """It runs git to find the remote, so it gets the same restraints."""
    git = (await Repository.at(scope.workspace.root, scope.variables)).program
    env = {name: value for name, value in git.env.items() if name not in ("GH_FORCE_TTY", "CLICOLOR_FORCE")}
    return Program("gh", git.root, env | _QUIET)


def _thread(title: str, output: bytes) -> Found:
    try:
        data = load_json(output)
        remarks = [each for each in (*data["comments"], *data.get("reviews", ())) if each["body"]]
        state = data["state"].lower()
        parts = [f"# {data['title']}", f"{data['url']} ({state}, by {_author(data)})", data["body"] or ""]
        parts += [f"## {_author(each)} wrote\n\n{each['body']}" for each in remarks]
        text = "\n\n".join(filter(None, parts)).replace("\r\n", "\n")
    except (ValueError, LookupError, TypeError, AttributeError):
        # Another version of gh, or a wrapper around it: a model can read what it printed as it is.
        if not (text := output.decode(errors="replace").strip()):
            raise UsageError("gh printed nothing.", "Check that it works in this project.") from None
        return Found(title, text, "as gh printed it")
    return Found(f"{title}: {data['title']}", text, f"{state}, {counted(len(remarks), 'comment')}", "markdown")


def _author(data: Json) -> str:
    return str((data.get("author") or {}).get("login") or "someone")


def _screened(patch: str, scope: Scope) -> str:
    """One file's part of a diff. Its lines are redacted without their marks, as they would stand in the file."""
    head, at, body = patch.partition("\n@@")
    names, guard = _FILE_NAME.findall(head), scope.workspace.guard
    if any(guard.is_private(guard.root / name) for name in names):
        return ""
    lines = body.split("\n")
    text = "\n".join(line[1:] for line in lines)
    for name in dict.fromkeys(names):
        text = scope.redactor.redact(text, name)
    return head + at + "\n".join(line[:1] + rest for line, rest in zip(lines, text.split("\n"), strict=False))


PULL_REQUEST = Kind("PR", "number", "A pull request and its diff", _pull_request)
ISSUE = Kind("Issue", "number", "A GitHub issue", _issue)
