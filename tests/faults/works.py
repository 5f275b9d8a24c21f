"""The work during which LCA is killed. Each file changes at most once, so it has one old and one new content."""

from dataclasses import dataclass, field

from tests.support.mcp import local
from tests.support.model_server import Turn, call
from tests.support.teams import play

OLD = {"a.txt": "a\n", "b.txt": "b\n", "big.txt": "old\n" + "line\n" * 20_000, "gone.txt": "gone\n"}
OLD |= {f"folder/{name}.txt": name for name in "xyz"}
EDITED = {"a.txt": "A\n", "b.txt": "B\n", "big.txt": "new\n" + "line\n" * 20_000, "new/deep/c.txt": "c\n"}
FOLDER = [name for name in OLD if name.startswith("folder/")]
EDITS = [
    call("write_file", path="new/deep/c.txt", content="c\n"),
    call("replace_in_file", path="big.txt", search="old", replace="new"),
    Turn(calls=tuple(("read_file", {"path": name}) for name in ("a.txt", "b.txt"))),
    Turn(calls=tuple(("write_file", {"path": name, "content": EDITED[name]}) for name in ("a.txt", "b.txt"))),
    call("delete_file", path="gone.txt"),
]
DELETE = call("delete_file", path="folder")
COMMANDED = OLD | {"a.txt": "a\nmore\n", "moved.txt": "b\n"}
del COMMANDED["b.txt"]


@dataclass(frozen=True)
class Work:
    prepare: object
    new: dict
    together: list = field(default_factory=list)
    """The files that change all or not at all."""
    text: str = "Remember the word quince."
    """Empty for undo."""
    mode: str = "act"


def _edits(rig):
    rig.model.script(*EDITS, DELETE)


def _undo(rig):
    rig.turn(*EDITS, DELETE)


def _commands(sandbox):
    def prepare(rig):
        if sandbox == "off":
            rig.configure(sandbox={"mode": "off"})
        elif sandbox == "landlock":
            (rig.outside / "bwrap").symlink_to("/bin/false")
            rig.env["PATH"] = f"{rig.outside}:{rig.env['PATH']}"
        # Without a sandbox, a child can leave the process group for good.
        children = "sleep 300 & " + "setsid sleep 300 & " * (sandbox != "off")
        rig.model.script(
            call("execute_command", command=f"{children}sleep 300", timeout=0.3),
            call("execute_command", command=f"echo more >> a.txt; {children}sleep 0.02; mv b.txt moved.txt"),
        )

    return Work(prepare, COMMANDED, ["a.txt", "b.txt", "moved.txt"] if sandbox == "bubblewrap" else [])


def _services(rig):
    rig.configure(mcpServers={"s": local(stubborn=True)}, repoMap=True)
    rig.model.script(call("codebase_search", query="line"), call("s__echo", text="hello"), *EDITS, DELETE)


def _composer(rig):
    play(rig, programmer=EDITS, tester=call("execute_command", command="sleep 0.05; test -e new/deep/c.txt"))


_COMPOSED = EDITED | {name: OLD[name] for name in FOLDER}
WORKS = {
    "edits": Work(_edits, EDITED, FOLDER),
    "undo": Work(_undo, EDITED, [*(OLD | EDITED)], text=""),
    "composer": Work(_composer, _COMPOSED, [*EDITED, "gone.txt"], mode="composer"),
    "services": Work(_services, EDITED, FOLDER),
    **{sandbox: _commands(sandbox) for sandbox in ("bubblewrap", "landlock", "off")},
}
