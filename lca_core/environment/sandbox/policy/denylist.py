"""What is refused whatever the settings say."""

import posixpath
import re
from fnmatch import fnmatchcase
from itertools import pairwise, takewhile

from lca_core.environment.sandbox.policy.options import has_option, names
from lca_core.environment.sandbox.policy.syntax import ProgramCall, ShellCommand, Word, program_name

OTHER_USER = "it runs a command as another user"
STOPS_MACHINE = "it stops the machine"
ERASES_DISK = "it overwrites a disk"
WIPES_FOLDER = "it reaches all of the root, the home folder or a system folder"
FORK_BOMB = "it is a fork bomb"
RUNS_DOWNLOAD = "it runs a download as code, unread"
USER_RULE = "it matches commands.deny"

PROGRAMS = {
    **dict.fromkeys(names("sudo sudoedit su doas pkexec run0 runuser runas gsudo"), OTHER_USER),
    **dict.fromkeys(names("shutdown reboot halt poweroff stop-computer restart-computer"), STOPS_MACHINE),
    **dict.fromkeys(names("mkfs mke2fs mkswap mkdosfs newfs format-volume clear-disk diskpart"), ERASES_DISK),
}
STOPPING_ARGUMENTS = {"systemctl": names("reboot poweroff halt kexec"), "init": names("0 6"), "telinit": names("0 6")}
DISK_WRITERS = names("tee shred wipefs blkdiscard")
DISK = re.compile(r"/dev/(?:(?:[shv]|xv)d[a-z]|(?:nvme|mmcblk|r?disk|md|dm-|loop|nbd)[0-9]|disk/|mapper/|root$)")
RECURSIVE_LETTERS = {"rm": "rR", "chmod": "R", "chown": "R", "chgrp": "R"}
WINDOWS_REMOVERS = names("rd rmdir del erase remove-item ri")
WINDOWS_RECURSIVE = re.compile(r"(?:/[a-rt-z])*/s(?:/[a-z])*|-r(?:e[a-z]*)?(?::\$true)?", re.IGNORECASE)
SYSTEM_FOLDERS = names(
    "bin boot dev etc home lib lib32 lib64 media mnt nix opt proc root run sbin snap srv sys tmp usr var "
    "applications library private system users volumes windows programdata"
) | {"program files", "program files (x86)"}
HOME = re.compile(r"(?:~[\w.-]*+|\$home|\$\{home(?:[:?%-][^}]*+)?\})(?=[/*]|$)")
WINDOWS_HOME = re.compile(r"(?:%userprofile%|%homedrive%%homepath%|\$env:userprofile|\$userprofile)(?=/|$)")
WINDOWS_SYSTEM = re.compile(r"(?:%|\$env:)(?:systemroot|windir|programfiles)%?(?=/|$)")
DRIVE = re.compile(r"(?:[a-z]:|%systemdrive%)(?=/|$)")
EVERYTHING = re.compile(r"\*+|\.\*|\*\.\*")
BRACES = re.compile(r"(?<!\$)\{([^{},]*+,[^{}]*+)\}")
MAX_PATH = 256
MAX_BRACE_EXPANSIONS = 32


def format_refusal(part: str, reason: str) -> str:
    return f"`{part}` is refused: {reason}."


def refusal_reason(call: ProgramCall, folder: str) -> str:
    """Return why the call is refused, or "". `folder` is where an earlier `cd` went, if that is known."""
    program = "mkfs" if call.name.startswith(("mkfs.", "newfs_")) else call.name
    if program in PROGRAMS:
        return PROGRAMS[program]
    if call.name in STOPPING_ARGUMENTS and STOPPING_ARGUMENTS[call.name].intersection(call.args):
        return STOPS_MACHINE
    if any(map(is_disk, _output_files(call))):
        return ERASES_DISK
    if call.name == "format" and any(DRIVE.match(arg.lower()) for arg in call.args):
        return ERASES_DISK
    for word in _recursive_targets(call):
        for path in _expand_braces(word):
            if _is_critical_folder(resolve_path(path, word.literal, folder)):
                return WIPES_FOLDER
    return ""


def is_disk(path: str) -> bool:
    if path.startswith("/"):
        return bool(DISK.match(posixpath.normpath("/" + path.lstrip("/"))))
    return path.lower().startswith("\\\\.\\physicaldrive")


def is_fork_bomb(definition: ShellCommand) -> bool:
    """Tell whether a function calls itself twice with nothing to count down, or pipes itself into itself."""
    calls_without_arguments = 0
    pending = list(definition.body)
    while pending:
        pipeline = pending.pop()
        calls = [stage for stage in pipeline if stage.words and stage.words[0].text == definition.function]
        calls_without_arguments += sum(len(stage.words) == 1 for stage in calls)
        if len(calls) > 1 or calls_without_arguments > 1:
            return True
        for stage in pipeline:
            pending += stage.body
    return False


def resolve_path(path: str, literal: bool, folder: str) -> str:
    """Return the absolute path in lower case, with the home folder at `/home/~`, or "" if it is not known."""
    path = path.lower().replace("\\", "/")
    home = WINDOWS_HOME.match(path)
    if not home and not literal:
        home = HOME.match(path)
    if home:
        path = "/home/~/" + path[home.end() :]
    elif system := WINDOWS_SYSTEM.match(path):
        path = "/windows" + path[system.end() :]
    elif drive := DRIVE.match(path):
        path = "/" + path[drive.end() :]
    elif not path.startswith("/"):
        if not folder or not path or "$" in path:
            return ""
        path = f"{folder}/{path}"
    path = posixpath.normpath("/" + path.lstrip("/"))
    return path if len(path) <= MAX_PATH else ""


def _is_critical_folder(path: str) -> bool:
    """Tell whether a resolved path or pattern takes in the root, a home folder or a system folder."""
    if not path:
        return False
    parts = [part for part in path.split("/") if part]
    while parts and EVERYTHING.fullmatch(parts[-1]):
        parts.pop()
    if len(parts) == 1:
        # A pattern with a bracket could be slow to compile, or malformed: it stands for any one letter.
        pattern = re.sub(r"\[[^\[\]]*+\]", "?", parts[0]).replace("[", "_")
        letters = set(pattern) - {"*", "?"}
        return any(letters.issubset(folder) and fnmatchcase(folder, pattern) for folder in SYSTEM_FOLDERS)
    return not parts or (len(parts) == 2 and parts[0] in ("home", "users"))


def _expand_braces(word: Word) -> list[str]:
    """Return what brace expansion makes of the word, as far as the limits go."""
    if word.literal or len(word.text) > MAX_PATH:
        return [word.text]
    done: list[str] = []
    pending = [word.text]
    while pending and len(done) < MAX_BRACE_EXPANSIONS:
        text = pending.pop()
        braces = BRACES.search(text)
        if braces:
            pending += (text[: braces.start()] + choice + text[braces.end() :] for choice in braces[1].split(","))
        else:
            done.append(text)
    return done


def _output_files(call: ProgramCall) -> list[str]:
    if call.name == "dd":
        return [arg.removeprefix("of=") for arg in call.args if arg.startswith("of=")]
    if call.name in DISK_WRITERS:
        return list(call.args)
    if call.name == "cp":
        return list(call.args[-1:])
    return []


def _recursive_targets(call: ProgramCall) -> list[Word]:
    """Return the folders whose whole trees the call deletes or changes."""
    words = [word for word in call.words[1:] if not word.text.startswith("-")]
    if call.name in RECURSIVE_LETTERS:
        abbreviations = ("--recursive"[:length] for length in range(3, 12))
        return words if has_option(call.args, RECURSIVE_LETTERS[call.name], *abbreviations) else []
    if call.name in WINDOWS_REMOVERS:
        return words if any(map(WINDOWS_RECURSIVE.fullmatch, call.args)) else []
    if call.name == "find" and _find_deletes(call.args):
        rest = (word for word in call.words[1:] if word.text not in ("-H", "-L", "-P", "--"))
        starting_points = list(takewhile(lambda word: not word.text.startswith(("-", "(", "!")), rest))
        return starting_points or [Word(".")]
    return []


def _find_deletes(args: tuple[str, ...]) -> bool:
    programs = (following for arg, following in pairwise(args) if arg in ("-exec", "-execdir"))
    return "-delete" in args or "rm" in map(program_name, programs)
