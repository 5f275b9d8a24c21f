"""Arguments and exit statuses. Each subcommand imports what it needs when it runs."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from lca_core.errors import LcaError, UsageError, cause
from lca_core.frontends.cli.terminal import FAILED, INTERRUPTED, WRONG_USAGE, Terminal

_STATUSES = "exit status: 0 finished, 1 failed, 2 wrong usage or settings, 3 paused, 130 interrupted"


def _parser() -> tuple[argparse.ArgumentParser, Sequence[str]]:
    parser = argparse.ArgumentParser(
        prog="lca",
        usage="lca [PROJECT]\n       lca --local [MODEL]\n       lca COMMAND ...",
        description="LCA, a coding agent. With no command, it opens Neovim with the chat, in PROJECT or here.",
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", prog="lca", required=True)

    def command(
        name: str, handler: str, about: str, epilog: str = "", within: Any = commands
    ) -> argparse.ArgumentParser:
        made: argparse.ArgumentParser = within.add_parser(
            name, help=about, description=about, epilog=epilog, allow_abbrev=False
        )
        made.set_defaults(handler=handler)
        return made

    run = command("run", "run.run_turn", "run one turn in the working directory", _STATUSES)
    run.add_argument("prompt", metavar="PROMPT", nargs="+", help="what to ask for, or a /command; /help lists those")
    run.add_argument("--yes", action="store_true", help="approve whatever does not need a person")
    run.add_argument("--mode", help="act (the default for a new chat), plan, ask, manual or composer")
    run.add_argument("--model", help="PROVIDER/MODEL, PROVIDER or MODEL, for the rest of this chat; auto undoes it")
    run.add_argument("--image", metavar="FILE", action="append", default=[], help="attach an image; may be repeated")
    earlier = run.add_mutually_exclusive_group()
    earlier.add_argument("--continue", dest="resume", action="store_true", help="go on with this project's last chat")
    earlier.add_argument("--session", metavar="ID", help="go on with that chat")
    run.add_argument("--json", action="store_true", help="print events as JSON Lines")

    team = commands.add_parser("team", help="list, run or resume teams of agents", allow_abbrev=False)
    actions = team.add_subparsers(dest="action", metavar="ACTION", required=True)
    command("list", "team.list_teams", "list the teams, and this project's recent runs", within=actions)
    start = command("run", "team.run_team", "run a team, and print its final results", _STATUSES, actions)
    start.add_argument("name", metavar="NAME", help="as `lca team list` shows it")
    start.add_argument("task", metavar="TASK", nargs="+", help="what the team is to do")
    resume = command("resume", "team.resume", "go on with a run, and keep its finished agents", _STATUSES, actions)
    resume.add_argument("run", metavar="RUN", nargs="?", default="", help="by default this project's latest")
    resume.add_argument("--answer", metavar="TEXT", default="", help="for an agent that is blocked")
    for going in (start, resume):
        going.add_argument("--yes", action="store_true", help="approve whatever does not need a person")
        going.add_argument("--json", action="store_true", help="print events as JSON Lines")

    command("acp", "acp.serve", "be an agent for an editor that speaks the Agent Client Protocol")
    serve = command("serve", "serve.serve", "offer this project's agent over HTTP, on loopback and behind a token")
    serve.add_argument("--port", metavar="N", type=int, default=0, help="by default any that is free")

    sessions = command("sessions", "sessions.list_sessions", "list the saved chats, newest first")
    sessions.add_argument("--json", action="store_true", help="print a JSON array")

    models = command("models", "models.list_models", "list the models of every configured server")
    models.add_argument("--json", action="store_true", help="print a JSON array")
    context = command("context", "models.raise_context", "give the model in Ollama a larger context window")
    context.add_argument("tokens", metavar="TOKENS", type=int, nargs="?", default=0, help="by default up to 32768")

    index = command("index", "index.build", "bring this project's index up to date")
    index.add_argument("--rebuild", action="store_true", help="read every file again; embeddings are kept")
    search = command("search", "index.search", "find the code that is about something, best file first")
    search.add_argument("query", metavar="QUERY", nargs="+", help="plain words, names, an error or a whole report")
    search.add_argument("--json", action="store_true", help="print a JSON array")
    search.add_argument("--limit", metavar="N", type=int, default=10, help="the most files to list; by default 10")

    undo = command("undo", "project.undo", "take back the last turn's changes to this project")
    redo = command("redo", "project.redo", "make the last undone changes again")
    checkpoint = command("checkpoint", "project.checkpoint", "save, restore, list or delete named checkpoints")
    checkpoint.add_argument("action", choices=("save", "restore", "list", "delete"))
    checkpoint.add_argument("name", metavar="NAME", nargs="?", default="", help="by default the time, or the newest")
    for going_back in (undo, redo, checkpoint):
        going_back.add_argument(
            "--skip-conflicts", action="store_true", help="leave files in conflict, and do the rest"
        )

    config = command("config", "settings.show", "show every setting, and the layer that set it")
    config.add_argument("--json", action="store_true", help="print a JSON object")
    trust = command("trust", "settings.trust_project", "show what this project's config asks for, and allow it")
    trust.add_argument("--yes", action="store_true", help="do not ask; without a terminal it never does")
    trust.add_argument("--revoke", action="store_true", help="stop trusting it")
    key = command("key", "settings.key", "store an API key, typed or piped in, or forget one")
    key.add_argument("action", choices=("set", "delete"))
    key.add_argument("provider", metavar="PROVIDER", help="a preset, or a key of `providers`")

    command("doctor", "project.doctor", "check the settings, the sandbox and the model servers")
    local = command("local", "local.local", "set up a model and its server on this machine")
    local.add_argument("model", metavar="MODEL", nargs="?", default="", help="a name, hub repository, folder or .gguf")
    local.add_argument("--yes", action="store_true", help="do not ask; needed without a terminal")
    local.add_argument("--context", type=int, metavar="TOKENS", help="the size of the context")
    instead = local.add_mutually_exclusive_group()
    instead.add_argument("--chat", action="store_true", help="then open the chat")
    instead.add_argument("--list", action="store_true", help="show the suggested models")
    instead.add_argument("--status", action="store_true", help="show the model, and whether its server runs")
    instead.add_argument("--stop", action="store_true", help="stop the server now")

    command("mcp", "mcp.show", "start the MCP servers, and show what each offers or why it fails")
    audit = command("audit", "project.audit", "check that the audit log is whole")
    audit.add_argument("action", choices=("verify",), nargs="?")
    return parser, list(commands.choices)


def _dispatch(argv: list[str]) -> int:
    parser, commands = _parser()
    if argv[:1] == ["--local"]:
        argv = ["local", "--yes", "--chat", *argv[1:]]
    if not argv or (len(argv) == 1 and argv[0] not in commands and not argv[0].startswith("-")):
        from lca_core.frontends.cli.launch import open_neovim

        open_neovim(argv[0] if argv else ".", commands)
    options = parser.parse_args(argv)
    module, function = options.handler.split(".")
    return int(getattr(import_module(f"lca_core.frontends.cli.{module}"), function)(options))


def main() -> NoReturn:
    errors = Terminal(sys.stderr)
    try:
        status = _dispatch(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    except LcaError as error:
        errors.line(f"lca: {error}", "red")
        status = WRONG_USAGE if isinstance(error, UsageError) else FAILED
    except Exception as error:
        from lca_core.guards.secrets import Redactor
        from lca_core.storage.log import Log, log_path

        Log(Redactor().redact).crash(error)
        errors.line(f"lca: {cause(error)}. The details are in {log_path()}.", "red")
        status = FAILED
    with suppress(OSError):
        sys.stdout.flush()
    # A normal exit would wait for a thread that is still importing or searching.
    os._exit(status)
