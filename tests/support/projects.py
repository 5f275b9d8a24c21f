"""Scratch repositories, and the whole state of one for comparing."""

import os
import stat
import subprocess

from lca_core.environment.files.ignore import RulesTree, git_rules
from tests.support.model_server import call

GIT_CONFIG = "[user]\nname = test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n"
NUMBERED = "".join(f"line {number}\n" for number in range(30))


def shell(command, **arguments):
    return call("execute_command", command=command, **arguments)


def repository(rig, files=()):
    """Commit these files, and any that are there already, on the branch main."""
    (rig.home / ".gitconfig").write_text(GIT_CONFIG)
    rig.git("init", "-q")
    for name, content in dict(files).items():
        rig.write(name, content)
    commit(rig, "first")


def commit(rig, message="work"):
    rig.git("add", "-A")
    rig.git("commit", "-q", "--allow-empty", "-m", message)


def ignored_names(root, names):
    return set(filter(RulesTree(git_rules(root)).ignores, names))


def tracked_names(root, names):
    return set(filter(RulesTree(git_rules(root)).tracks, names))


def pause(rig):
    """A command that changes nothing in the project, and runs until `resume`."""
    signals = rig.home / "signals"
    signals.mkdir(exist_ok=True)
    rig.configure(sandbox={**rig.settings.get("sandbox", {}), "writable": [str(signals)]})
    return f"touch {signals}/paused; until [ -e {signals}/resumed ]; do sleep .02; done"


def is_paused(rig):
    return (rig.home / "signals/paused").exists()


def resume(rig):
    (rig.home / "signals/resumed").touch()


def files_of(root):
    """Each entry outside git's folders, with its mode and its content or target."""
    entries = {}
    for parent, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for name in (*folders, *files):
            path = os.path.join(parent, name)
            mode = os.lstat(path).st_mode
            content = None
            if stat.S_ISLNK(mode):
                content = os.readlink(path)
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    content = file.read()
            entries[os.path.relpath(path, root)] = (oct(mode), content)
    return entries


def git_state_of(root):
    """All that git shows of a repository. It must also pass git's own check."""
    questions = (
        "for-each-ref",
        "rev-parse --symbolic-full-name HEAD",
        "rev-parse HEAD",
        "stash list --format=%H",
        "ls-files --stage",
        "status --porcelain",
    )
    env = {"PATH": os.environ["PATH"], "GIT_OPTIONAL_LOCKS": "0", "GIT_CEILING_DIRECTORIES": str(root.parent)}

    def ask(question):
        return subprocess.run(["git", *question.split()], cwd=root, env=env, capture_output=True, check=False)

    if not (root / ".git").exists():
        return None
    check = ask("fsck --no-dangling")
    assert check.returncode == 0, check.stderr
    in_progress = [name for name in ("MERGE_HEAD", "rebase-merge") if (root / ".git" / name).exists()]
    return {"in progress": in_progress} | {question: ask(question).stdout for question in questions}


def state_of(root):
    return files_of(root), git_state_of(root)
