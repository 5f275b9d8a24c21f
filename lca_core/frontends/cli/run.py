"""`lca run`: one turn in the working directory."""

import argparse
import sys
from pathlib import Path

from lca_core.config import setup_file
from lca_core.frontends.cli import piped
from lca_core.frontends.cli.approver import TerminalEditor
from lca_core.frontends.cli.place import working_directory
from lca_core.frontends.cli.printer import Printer
from lca_core.frontends.cli.signals import on_ending, run_to_end
from lca_core.frontends.cli.terminal import FAILED, FINISHED, INTERRUPTED, PAUSED, Terminal
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Attachment, Json
from lca_core.session.session import Session
from lca_core.storage import sessions
from lca_core.storage.journal import Journal

_STATUSES = {"finished": FINISHED, "failed": FAILED, "paused": PAUSED, "stopped": INTERRUPTED}


def run_turn(options: argparse.Namespace) -> int:
    words, progress = " ".join(options.prompt), Terminal(sys.stderr)
    if options.prompt in ([], ["-"]):
        text = piped.read(progress, patient=True) if options.prompt or not piped.is_terminal() else ""
        if not text.strip():
            raise UsageError("There is no PROMPT, and none came on standard input.", "For a chat, run `lca chat`.")
        return _turn(options, text.strip(), [])
    text = piped.read(progress, patient=options.stdin)
    return _turn(options, words, [piped.attachment(text)] if text.strip() else [])


def _turn(options: argparse.Namespace, text: str, supplied: list[Attachment]) -> int:
    setup_file.ensure()
    return run_to_end(_run(options, working_directory(), text, supplied))


def run_command(line: str, options: argparse.Namespace) -> int:
    """A slash command in a new chat, for a subcommand that has only `--yes` and `--json`."""
    rest = argparse.Namespace(session=None, resume=False, mode=None, model="", image=[])
    return _turn(argparse.Namespace(**vars(options), **vars(rest)), line, [])


def earlier(options: argparse.Namespace, root: Path) -> Journal | None:
    """The chat that --session or --continue stands for."""
    if options.session is not None:
        return sessions.open_journal(options.session, root)
    if not options.resume:
        return None
    for summary in sessions.listing(root):
        if summary.root == str(root):
            return sessions.open_journal(summary.id, root)
    raise UsageError("There is no earlier chat in this project to continue.", "Leave out --continue to start one.")


def flags(options: argparse.Namespace) -> Json:
    """As a layer of settings."""
    return {"autoApprove": True} if options.yes else {}


async def begin(session: Session, options: argparse.Namespace) -> None:
    """Announce the chat, and give it the --mode and the --model."""
    session.announce()
    if options.mode is not None:
        session.set_mode(options.mode)
    if options.model:
        await session.set_model(options.model)


async def _run(options: argparse.Namespace, root: Path, text: str, supplied: list[Attachment]) -> int:
    progress = Terminal(sys.stderr)
    printer = Printer(Terminal(sys.stdout), progress, options.json)
    editor = TerminalEditor(progress, printer.held)
    session = Session(root, editor, printer, journal=earlier(options, root), flags=flags(options))
    await begin(session, options)
    for image in options.image:
        session.attach(image)
    turn = session.send(text, supplied=supplied)
    on_ending(session.stop)
    ended = await turn
    if ended.denied and not editor.interactive:
        hint = "They need a person even with --yes." if options.yes else "--yes approves all that needs no person."
        progress.line(f"These were denied because there is no terminal to ask on. {hint}", "yellow")
    await session.close()
    return _STATUSES[ended.reason]
