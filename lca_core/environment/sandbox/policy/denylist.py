"""What is refused whatever the settings say."""

import posixpath
import re
from fnmatch import fnmatchcase
from itertools import takewhile

from lca_core.environment.sandbox.policy.options import has_option, names
from lca_core.environment.sandbox.policy.syntax import Call, Command, Word, program_name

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
MAX_SPELLINGS = 32


def refuse(part: str, reason: str) -> str:
    return f"`{part}` is refused: {reason}."


def objection(call: Call, folder: str) -> str:
    """Why the call is refused, if it is. `folder` is where an earlier `cd` went, if that is known."""
    name, args = call.name, call.args
    if reason := PROGRAMS.get("mkfs" if name.startswith(("mkfs.", "newfs_")) else name):
        return reason
    if name in STOPPING_ARGUMENTS and STOPPING_ARGUMENTS[name].intersection(args):
        return STOPS_MACHINE
    if any(map(is_disk, _written(call))) or (name == "format" and any(DRIVE.match(arg.lower()) for arg in args)):
        return ERASES_DISK
    paths = (resolve(spelling, word.literal, folder) for word in _recursed(call) for spelling in _spellings(word))
    return WIPES_FOLDER if any(map(_is_vital, paths)) else ""


def is_disk(path: str) -> bool:
    if path.startswith("/"):
        return bool(DISK.match(posixpath.normpath("/" + path.lstrip("/"))))
    return path.lower().startswith("\\\\.\\physicaldrive")


def is_fork_bomb(definition: Command) -> bool:
    """A function that calls itself twice with nothing to count down, or pipes itself into itself."""
    bare = 0
    pending = list(definition.body)
    while pending:
        pipeline = pending.pop()
        calls = [stage for stage in pipeline if stage.words and stage.words[0].text == definition.function]
        bare += sum(len(stage.words) == 1 for stage in calls)
        if len(calls) > 1 or bare > 1:
            return True
        pending += (inner for stage in pipeline for inner in stage.body)
    return False


def resolve(path: str, literal: bool, folder: str) -> str:
    """An absolute path in lower case, with the home folder at `/home/~`. Empty if it cannot be told."""
    path = path.lower().replace("\\", "/")
    if home := WINDOWS_HOME.match(path) or (None if literal else HOME.match(path)):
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


def _is_vital(path: str) -> bool:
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


def _spellings(word: Word) -> list[str]:
    """What brace expansion makes of the word, as far as the limits go."""
    if word.literal or len(word.text) > MAX_PATH:
        return [word.text]
    done, pending = list[str](), [word.text]
    while pending and len(done) < MAX_SPELLINGS:
        text = pending.pop()
        if braces := BRACES.search(text):
            pending += (text[: braces.start()] + choice + text[braces.end() :] for choice in braces[1].split(","))
        else:
            done.append(text)
    return done


def _written(call: Call) -> list[str]:
    if call.name == "dd":
        return [arg.removeprefix("of=") for arg in call.args if arg.startswith("of=")]
    return list(call.args if call.name in DISK_WRITERS else call.args[-1:] if call.name == "cp" else ())


def _recursed(call: Call) -> list[Word]:
    """The folders whose whole trees the call deletes or changes."""
    words = [word for word in call.words[1:] if not word.text.startswith("-")]
    if call.name in RECURSIVE_LETTERS:
        long = ("--recursive"[:length] for length in range(3, 12))
        return words if has_option(call.args, RECURSIVE_LETTERS[call.name], *long) else []
    if call.name in WINDOWS_REMOVERS:
        return words if any(map(WINDOWS_RECURSIVE.fullmatch, call.args)) else []
    if call.name == "find" and _find_deletes(call.args):
        rest = (word for word in call.words[1:] if word.text not in ("-H", "-L", "-P", "--"))
        return list(takewhile(lambda word: not word.text.startswith(("-", "(", "!")), rest)) or [Word(".")]
    return []


def _find_deletes(args: tuple[str, ...]) -> bool:
    run = (args[at + 1] for at, arg in enumerate(args[:-1]) if arg in ("-exec", "-execdir"))
    return "-delete" in args or "rm" in map(program_name, run)
