"""Which commands delete or overwrite whole files, and which files those are."""

import posixpath
import re
from collections.abc import Collection, Sequence

from lca_core.environment.sandbox.policy import git
from lca_core.environment.sandbox.policy.analysis import CommandAnalysis, VisitedCall
from lca_core.environment.sandbox.policy.checkers import TASK_RUNNERS
from lca_core.environment.sandbox.policy.options import has_option, names, operands
from lca_core.environment.sandbox.policy.syntax import ProgramCall, Word

UNKNOWN = Word("", literal=False)
"""Stands for paths that the command line does not name."""
REMOVERS = {
    **dict.fromkeys(names("rm rmdir unlink rimraf trash"), names("")),
    "shred": names("-n -s --iterations --size"),
    "truncate": names("-s -r --size --reference"),
}
"""Each with its options that take a value."""
WINDOWS_DESTROYERS = names("del erase rd ri remove-item move move-item copy copy-item xcopy robocopy")
COPY_VALUED = names("-S --suffix -m --mode -o --owner -g --group")
CLEAN_TASK = re.compile(r"(?:[\w:-]*:)?(?:dist|real|maintainer-)?clean(?:[-_:A-Z].*)?|clobber|mrproper")
FOLDER_CHANGERS = names("cd pushd popd chroot")
FOLDER_OPTIONS = ("C", "--chdir", "--directory", "--dir", "--cwd", "--prefix", "--workspace", "--filter")


def destroyed_paths(analysis: CommandAnalysis) -> tuple[str, ...] | None:
    """Return what a command deletes or overwrites, should it exist. None if the command line does not tell."""
    targets = [redirect.target for redirect in analysis.file_writes if not redirect.operator.endswith((">>", "<>"))]
    for visited in analysis.calls:
        targets += _targets(visited.call)
    if not all(word.literal for word in targets):
        return None
    has_relative_path = any(not posixpath.isabs(word.text) for word in targets)
    if has_relative_path and any(map(_changes_folder, analysis.calls)):
        return None
    return tuple(dict.fromkeys(posixpath.normpath(word.text) for word in targets if word.text))


def _changes_folder(visited: VisitedCall) -> bool:
    if visited.call.name in FOLDER_CHANGERS:
        return True
    if not visited.wrapping.inner:
        return False
    own_arguments = visited.call.args[: visited.wrapping.inner[0].start - 1]
    return has_option(own_arguments, *FOLDER_OPTIONS) or "-execdir" in visited.call.args


def _targets(call: ProgramCall) -> list[Word]:
    words = call.words[1:]
    if call.name in REMOVERS:
        return _operand_words(words, REMOVERS[call.name])
    if call.name in WINDOWS_DESTROYERS:
        return [UNKNOWN]
    if call.name in TASK_RUNNERS:
        cleans = any(map(CLEAN_TASK.fullmatch, operands(call.args))) or "--clean-first" in call.args
        return [UNKNOWN] if cleans else []
    match call.name:
        case "cp" | "mv" | "install" if not has_option(call.args, "n", "--no-clobber"):
            return _overwritten_by_copy(words)
        case "ln" if has_option(call.args, "f", "--force"):
            return _overwritten_by_copy(words)
        case "rsync":
            return _overwritten_by_rsync(call)
        case "tee" if not has_option(call.args, "a", "--append"):
            return [word for word in _operand_words(words) if not word.text.startswith("/dev/")]
        case "dd":
            outputs = [word for word in words if word.text.startswith("of=") and word.text != "of=/dev/null"]
            return [Word(word.text.removeprefix("of="), word.literal and "~" not in word.text) for word in outputs]
        case "find" if "-delete" in call.args:
            return [UNKNOWN]
        case "git":
            return _git_targets(call)
    return []


def _operand_words(words: Sequence[Word], valued: Collection[str] = ()) -> list[Word]:
    found: list[Word] = []
    for index, word in enumerate(words):
        if word.text == "--":
            return [*found, *words[index + 1 :]]
        is_option_value = index > 0 and words[index - 1].text in valued
        if not word.text.startswith("-") and not is_option_value:
            found.append(word)
    return found


def _overwritten_by_copy(words: Sequence[Word]) -> list[Word]:
    args = [word.text for word in words]
    paths = _operand_words(words, COPY_VALUED)
    if has_option(args, "t", "--target-directory") or not all(word.literal for word in paths):
        return [UNKNOWN]
    if len(paths) < 2:
        return []
    *sources, destination = (word.text for word in paths)
    is_folder = len(sources) > 1 or posixpath.basename(destination) in ("", ".", "..")
    if not is_folder or has_option(args, "T", "--no-target-directory", "--parents"):
        return [Word(destination)]
    return [Word(posixpath.join(destination, posixpath.basename(source.rstrip("/")))) for source in sources]


def _overwritten_by_rsync(call: ProgramCall) -> list[Word]:
    if has_option(call.args, "n", "--dry-run"):
        return []
    # Many of its options take a value, so the last word is the destination only if no option stands before it.
    ends_with_paths = len(call.args) >= 2 and not any(arg.startswith("-") for arg in call.args[-2:])
    return [call.words[-1]] if ends_with_paths and "--remove-source-files" not in call.args else [UNKNOWN]


def _git_targets(call: ProgramCall) -> list[Word]:
    subcommand, action, args = git.split(call)
    words = call.words[git.subcommand_start(call) + 1 :]
    match subcommand:
        case "clean" if not has_option(args, "n", "--dry-run"):
            paths = _operand_words(words, ("-e", "--exclude")) or [UNKNOWN]
        case "rm" if not has_option(args, "n", "--dry-run", "--cached"):
            paths = _operand_words(words) or [UNKNOWN]
        case "restore" if has_option(args, "W", "--worktree") or not has_option(args, "S", "--staged"):
            paths = _operand_words(words, ("-s", "--source")) or [UNKNOWN]
        case "checkout" if "--" in args:
            paths = list(words[args.index("--") + 1 :])
        case "checkout" if "." in args:
            paths = [Word(".")]
        case "checkout" | "switch" if has_option(args, "f", "--force", "--discard-changes"):
            paths = [UNKNOWN]
        case "reset" if "--hard" in args:
            paths = [UNKNOWN]
        case "mv" if has_option(args, "f", "--force"):
            paths = _overwritten_by_copy(words)
        case "worktree" | "submodule" if action in ("remove", "deinit"):
            paths = [UNKNOWN]
        case _:
            return []
    runs_elsewhere = git.global_options(call).keys() & {"-C", "--work-tree"}
    # Git expands a quoted pattern itself.
    has_pattern = any(re.search(r"^:|[*?\[]", word.text) for word in paths)
    return [UNKNOWN] if paths and (runs_elsewhere or has_pattern) else paths
