"""What git's subcommands do: only read, use the network, or write the repository's config or hooks."""

import posixpath

from lca_core.environment.sandbox.policy.options import before_double_dash, has_option, leading_options, names, operands
from lca_core.environment.sandbox.policy.syntax import ProgramCall

GLOBAL_VALUED = names("-C -c --git-dir --work-tree --namespace --config-env --attr-source")
REMOTE_SUBCOMMANDS = names(
    "push pull fetch clone ls-remote fetch-pack send-pack send-email imap-send request-pull svn p4 daemon"
)
REMOTE_ACTIONS = {
    "lfs": names("push pull fetch clone lock locks unlock"),
    "remote": names("update prune"),
    "submodule": names("update add"),
    "subtree": names("push pull"),
}
REMOTE_OPTIONS = {"archive": ("", "--remote"), "remote add": ("f", "--fetch"), "remote set-head": ("a", "--auto")}
# A URL among the arguments of these is only text.
URL_IS_TEXT = names(
    "add blame branch checkout commit config diff grep log merge notes remote rev-list shortlog show stash submodule "
    "switch tag"
)
CONFIG_ACTIONS = {
    "lfs": names("install uninstall update"),
    "maintenance": names("register start"),
    "remote": names("add remove rm rename set-url set-branches"),
    "sparse-checkout": names("init set disable"),
    "submodule": names("add init deinit sync set-url"),
}
CONFIG_OPTIONS = {
    "branch": ("utmMcC", "--set-upstream-to", "--unset-upstream", "--track", "--edit-description", "--move", "--copy"),
    "checkout": ("t", "--track"),
    "fetch": ("", "--set-upstream"),
    "pull": ("", "--set-upstream"),
    "push": ("u", "--set-upstream"),
    "submodule": ("", "--init"),
    "switch": ("t", "--track"),
}
CONFIG_VALUED = names("-f --file --blob -t --type --default --comment --value --url")
CONFIG_READS = ("--get", "--get-all", "--get-regexp", "--get-urlmatch", "--get-color", "--get-colorbool", "--list")
CONFIG_WRITES = ("--unset", "--unset-all", "--remove-section", "--edit")
HOOK_INSTALLERS = {
    "husky": {"", "init", "install"},
    "lefthook": {"install", "uninstall"},
    "pre-commit": {"install", "uninstall"},
    "prek": {"install", "uninstall"},
}
READING_SUBCOMMANDS = names(
    "annotate blame cat-file check-attr check-ignore cherry count-objects describe diff diff-files diff-index "
    "diff-tree for-each-ref grep log ls-files ls-tree merge-base name-rev range-diff rev-list rev-parse shortlog show "
    "show-branch show-ref status var version whatchanged"
)
READING_ACTIONS = {
    "notes": {"", "list", "show"},
    "reflog": {"", "show", "list", "HEAD"},
    "remote": {"", "get-url", "show"},
    "stash": {"list", "show"},
    "submodule": {"", "status"},
    "worktree": {"list"},
}
LISTING_FILTERS = ("--list", "--contains", "--no-contains", "--merged", "--no-merged", "--points-at")
"""With one of these, the operands of `git branch` and `git tag` are not names to create."""
REF_CHANGES = ("--delete", "--force", *CONFIG_OPTIONS["branch"][1:])


def subcommand_start(call: ProgramCall) -> int:
    """Return the index in `call.words` of the first word past git's global options."""
    return leading_options(call.args, GLOBAL_VALUED)[1] + 1


def split(call: ProgramCall) -> tuple[str, str, tuple[str, ...]]:
    """Return the subcommand, its first operand, and all its arguments."""
    rest = call.args[subcommand_start(call) - 1 :]
    if not rest:
        return "", "", ()
    args = rest[1:]
    return rest[0], next(iter(operands(args)), ""), args


def global_options(call: ProgramCall) -> dict[str, str]:
    return leading_options(call.args, GLOBAL_VALUED)[0]


def only_reads(call: ProgramCall) -> bool:
    """Tell whether a git call leaves the repository and its files as they are, but for a refreshed index."""
    subcommand, action, args = split(call)
    if has_option(args, "", "--output"):
        return False
    if subcommand in ("branch", "tag"):
        is_listing = has_option(args, "l", *LISTING_FILTERS) or not operands(args, ("--sort", "--format"))
        return is_listing and not has_option(args, "dDfmMcCu", *REF_CHANGES)
    if subcommand == "config":
        is_query = action in ("get", "list") or has_option(args, "l", *CONFIG_READS)
        names_one_key = len(operands(args, CONFIG_VALUED)) == 1 and "." in action
        return (is_query or names_one_key) and not has_option(args, "e", *CONFIG_WRITES)
    if subcommand == "stash":
        action = args[0] if args else ""  # In `git stash -m list`, the word is a message.
    return not subcommand or subcommand in READING_SUBCOMMANDS or action in READING_ACTIONS.get(subcommand, ())


def moved_paths(call: ProgramCall) -> list[str]:
    """Return the sources of any call that is `git mv`."""
    if call.name != "git":
        return []
    subcommand, _, args = split(call)
    if subcommand != "mv":
        return []
    folder = global_options(call).get("-C", "")
    return [posixpath.join(folder, source) for source in operands(args)[:-1]]


def remote_use(call: ProgramCall) -> str:
    """Return the words of a git call that need the network, or ""."""
    subcommand, action, args = split(call)
    if subcommand in REMOTE_SUBCOMMANDS:
        return f"git {subcommand}"
    queries_remote = (subcommand, action) == ("remote", "show") and len(operands(args)) > 1 and "-n" not in args
    if queries_remote or action in REMOTE_ACTIONS.get(subcommand, ()):
        return f"git {subcommand} {action}"
    for phrase in subcommand, f"{subcommand} {action}":
        if phrase in REMOTE_OPTIONS and has_option(args, *REMOTE_OPTIONS[phrase]):
            return f"git {phrase} {REMOTE_OPTIONS[phrase][1]}"
    return ""


def config_write(call: ProgramCall) -> str:
    """Return the words of any call that write the repository's config or hooks, or ""."""
    if call.name in HOOK_INSTALLERS:
        action = call.args[0] if call.args else ""
        return f"{call.name} {action}".strip() if action in HOOK_INSTALLERS[call.name] else ""
    if call.name != "git":
        return ""
    subcommand, action, args = split(call)
    if subcommand == "config":
        return "git config" if _sets_local_config(args) else ""
    if action in CONFIG_ACTIONS.get(subcommand, ()):
        return f"git {subcommand} {action}"
    if subcommand in CONFIG_OPTIONS:
        for arg in before_double_dash(args):
            if has_option([arg], *CONFIG_OPTIONS[subcommand]):
                return f"git {subcommand} {arg.partition('=')[0][:20]}"
    return ""


def _sets_local_config(args: tuple[str, ...]) -> bool:
    if has_option(args, "l", "--global", "--system", *CONFIG_READS):
        return False
    if has_option(args, "f", "--file") and not any(arg.endswith(".git/config") for arg in args):
        return False
    first, *rest = operands(args, CONFIG_VALUED) or [""]
    if first == "edit" or has_option(args, "e", *CONFIG_WRITES):
        return True
    return bool(rest) and first not in ("get", "list")
