"""The language_server tool, with an editor whose server's answers the tests write."""

import pytest

from lca_core.protocol.editor import Decision, Diagnostic, FileReport, Formatting, ServerAnswer
from tests.support.language_servers import lookup
from tests.support.model_server import Turn, call
from tests.support.servers import entry
from tests.support.teams import last, play

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
FILES = {"a.py": "def old():\n    pass\n", "b.py": "from a import old\n"}


def span(line, start, end):
    return {"start": {"line": line, "character": start}, "end": {"line": line, "character": end}}


def location(path, line=0):
    return {"uri": path.as_uri(), "range": span(line, 0, 1)}


def renamed(line, start):
    return {"range": span(line, start, start + 3), "newText": "new"}


def document_edit(path, *edits):
    return {"textDocument": {"uri": path.as_uri(), "version": None}, "edits": list(edits)}


def files(rig):
    return {str(path.relative_to(rig.root)): path.read_text() for path in rig.root.rglob("*") if path.is_file()}


class Server:
    """`results` are by the last word of the method. It has no other method."""

    def __init__(self):
        self.results = {}
        self.encoding = "utf-16"

    async def is_running(self):
        return True

    async def answer(self, request):
        method = request.method.rpartition("/")[2]
        state = "answered" if method in self.results else "unsupported"
        return [ServerAnswer("test", self.encoding, state, self.results.get(method))]


@pytest.fixture
def server(rig, chat):
    for name, content in FILES.items():
        rig.write(name, content)
    made = Server()
    made.both_files = {(rig.root / "a.py").as_uri(): [renamed(0, 4)], (rig.root / "b.py").as_uri(): [renamed(0, 14)]}
    chat.has_language_server = made.is_running
    chat.ask_language_servers = made.answer
    return made


async def results(chat, *calls):
    return (await chat.turn(Turn(calls=calls))).results[-len(calls) :]


async def rename(chat):
    return await chat.tool("language_server", operation="rename", path="a.py", symbol="old", new_name="new")


async def test_sloppy_calls_are_understood_or_told_what_to_send(rig, chat, server):
    server.results["references"] = [location(rig.root / "b.py")]
    server.results["symbol"] = [{"name": "old", "kind": 12, "location": location(rig.root / "a.py")}]
    *understood, typo, no_symbol, no_name, no_operation = await results(
        chat,
        ("language_server", {"action": "findReferences", "file": "a.py", "name": "def old()", "line": ""}),
        ("language_server", {"operation": "find_usages", "path": "a.py:2", "symbol": "`old`"}),
        lookup("references", symbol="old"),
        lookup("references", "a.py", "olde"),
        lookup("hover", "a.py"),
        lookup("rename", "a.py", "old"),
        lookup("explain", "a.py", "old"),
    )
    assert understood == ["b.py:1: from a import old"] * 3
    assert "Did you mean old?" in typo
    assert '"symbol" is missing' in no_symbol
    assert '"new_name" is missing' in no_name
    assert "'definition', 'references'" in no_operation


async def test_results_are_bounded_and_a_broken_answer_is_a_failure(rig, chat, server):
    path = rig.write("long.py", f"old('{'x ' * 500}')\n" * 300)
    server.results = {"references": [location(path, line) for line in range(300)], "implementation": [{"range": 1}]}
    references, broken = await results(
        chat, lookup("references", "a.py", "old"), lookup("implementations", "a.py", "old")
    )
    assert "[200 more are not shown." in references
    assert max(map(len, references.splitlines())) < 250
    assert "not valid" in broken


async def test_no_operation_shows_what_the_model_may_not_see(rig, chat, server):
    providers = {"vllm": entry(rig.model) | {"model": "qwen:120b-cloud"}, "llamacpp": entry(rig.model)}
    routing = {"rules": [{"match": "routed/**", "provider": "llamacpp"}]}
    rig.yaml(provider="vllm", repoMap=False, providers=providers, routing=routing, sandbox={"hidden": ["closed"]})
    hidden = [rig.write(name, "classified = old\n") for name in ("closed/x.py", "routed/x.py", "secrets.toml")]
    (rig.root / "link.py").symlink_to(hidden[0])
    outside = rig.outside / "lib.py"
    outside.write_text("classified = old\n")
    paths = [*hidden, rig.root / "link.py", outside]
    server.results["references"] = list(map(location, paths))
    server.results["symbol"] = [{"name": "classified", "kind": 13, "location": location(path)} for path in paths]
    server.results["documentSymbol"] = [{"name": "classified", "kind": 13, "range": span(0, 0, 1)}]
    server.results["hover"] = {"contents": "classified"}

    async def diagnostics():
        return [Diagnostic(str(path), 1, "error", "classified") for path in paths]

    chat.diagnostics = diagnostics
    calls = [lookup("references", "a.py", "old"), lookup("symbols", symbol="class"), lookup("diagnostics")]
    told = await results(chat, *calls, *(lookup("outline", str(path)) for path in paths))
    assert told[0] == f"{outside}:1 (outside the project)\n[Left out: 4 in files that are off limits.]"
    for path in paths:
        server.results["definition"] = location(path)
        told += await results(chat, lookup("hover", "a.py", "old"))
    assert [result for result in told if "classified" in result] == []


async def test_a_secret_stays_hidden_in_a_line_and_where_a_server_quotes_its_start(rig, chat, server):
    path = rig.write("a.py", f"old = '{TOKEN}'\n")
    quoted = f"Literal['{TOKEN[:20]}…']"
    server.results = {"definition": location(path), "hover": {"contents": {"kind": "plaintext", "value": quoted}}}

    async def diagnose(*_, **__):
        return [FileReport(str(path), "reported", [Diagnostic(str(path), 1, "error", quoted)])]

    chat.diagnose = diagnose
    told = await results(
        chat, *(lookup(operation, "a.py", "old") for operation in ("definition", "hover", "diagnostics"))
    )
    assert [result.count("[SECRET_") for result in told] == [1, 2, 2]
    assert TOKEN[:12] not in "".join(told)


async def test_plan_mode_reads_and_does_not_rename(rig, chat, server):
    server.results = {"definition": location(rig.root / "a.py"), "rename": {"changes": server.both_files}}
    chat.session.set_mode("plan")
    assert await results(chat, lookup("definition", "b.py", "old")) == ["a.py:1: def old():"]
    assert "not allowed in Plan mode" in await rename(chat)
    assert files(rig) == FILES


async def test_a_sub_agent_that_only_reads_cannot_rename_by_either_name(rig, chat, server):
    server.results = {"definition": location(rig.root / "a.py"), "rename": {"changes": server.both_files}}
    name, arguments = lookup("rename", "a.py", "old", new_name="new")
    calls = lookup("definition", "b.py", "old"), (name, arguments), ("rename_symbol", arguments)
    await chat.turn(call("delegate_task", task="Look"), Turn(calls=calls))
    assert rig.model.requests[2].results[0] == "a.py:1: def old():"
    assert files(rig) == FILES


async def test_one_denial_denies_the_whole_rename(rig, chat, server):
    server.results["rename"] = {"changes": server.both_files}
    chat.reviews_together = True
    chat.decisions = [Decision(True), Decision(False)]
    assert "denied" in await rename(chat)
    assert [approval.diff.after for approval in chat.asked] == ["def new():\n    pass\n", "from a import new\n"]
    assert files(rig) == FILES


@pytest.mark.parametrize(("encoding", "start"), [("utf-8", 10), ("utf-16", 7), ("utf-32", 6)])
async def test_a_rename_counts_as_its_server_does_and_keeps_the_files_form(rig, chat, server, encoding, start):
    path = rig.write("a.py", "\ufeff'é😀'; old\r\n".encode("utf-16-le"))
    server.encoding = encoding
    server.results["rename"] = {"changes": {path.as_uri(): [renamed(0, start)]}}
    await rename(chat)
    assert path.read_bytes() == "\ufeff'é😀'; new\r\n".encode("utf-16-le")


async def test_a_rename_creates_moves_and_deletes_files_in_order_and_is_undone_at_once(rig, chat, server):
    root = rig.root
    rig.write("old/inner.py", "old\n")
    before = files(rig)
    server.results["rename"] = {
        "changes": [],
        "documentChanges": [
            document_edit(root / "a.py", renamed(0, 4)),
            {"kind": "rename", "oldUri": (root / "old").as_uri(), "newUri": (root / "new").as_uri()},
            document_edit(root / "new/inner.py", renamed(0, 0)),
            {"kind": "create", "uri": (root / "c d.py").as_uri(), "options": []},
            document_edit(root / "c d.py", {"range": span(0, 0, 0), "newText": "made\n"}),
            {"kind": "delete", "uri": (root / "b.py").as_uri()},
        ],
    }
    await rename(chat)
    assert files(rig) == {"a.py": "def new():\n    pass\n", "new/inner.py": "new\n", "c d.py": "made\n"}
    assert len(chat.asked) == 1
    await chat.send("/undo")
    assert files(rig) == before


async def test_there_is_never_half_a_rename(rig, chat, server):
    rig.configure(autoApprove=True, sandbox={"hidden": ["closed"]})
    (rig.outside / "c.py").write_text("old\n")
    cases = {
        "outside the project": (rig.outside / "c.py", [renamed(0, 0)]),
        "off limits": (rig.write("closed/c.py", "old\n"), [renamed(0, 0)]),
        "installed package": (rig.write("node_modules/c.py", "old\n"), [renamed(0, 0)]),
        "another text": (rig.write("stale.py", "# old\n"), [renamed(0, 0)]),
        "overlap": (rig.write("twice.py", "old\n"), [renamed(0, 0), renamed(0, 1)]),
        "does not exist": (rig.root / "gone.py", [renamed(0, 0)]),
    }
    before = files(rig)
    for reason, (path, edits) in cases.items():
        server.results["rename"] = {"changes": server.both_files | {path.as_uri(): edits}}
        assert reason in await rename(chat)
    assert files(rig) == before


async def test_a_rename_in_a_protected_file_needs_a_person(rig, chat, server):
    rig.configure(autoApprove=True)
    server.results["rename"] = {
        "changes": server.both_files | {rig.write(".nvim.lua", "old\n").as_uri(): [renamed(0, 0)]}
    }
    chat.decisions = [Decision(False)]
    await rename(chat)
    assert ".nvim.lua" in chat.asked[0].danger
    assert files(rig) == FILES | {".nvim.lua": "old\n"}


async def test_composer_stages_a_rename_and_then_gets_no_answer_about_the_old_text(rig, chat, server):
    server.results = {"definition": location(rig.root / "a.py"), "rename": {"changes": server.both_files}}
    calls = lookup("rename", "a.py", "old", new_name="new"), lookup("definition", "b.py", "new")
    play(rig, programmer=Turn(calls=calls))
    chat.session.set_mode("composer")
    chat.decisions = [Decision(False)]
    await chat.send("Rename it")
    staged, refused = last(rig, "programmer").results
    assert "Edited b.py" in staged
    assert "cannot see the edits that are staged" in refused
    assert files(rig) == FILES


async def test_a_patch_is_formatted_only_if_the_setting_is_on(rig, chat):
    async def format_lines(path, lines, seconds):
        return Formatting("spaces", [line.replace("=", " = ") for line in lines])

    chat.format = format_lines
    rig.write("a.py", "a=1\n")
    await chat.tool("apply_patch", input="*** Begin Patch\n*** Update File: a.py\n+b=2\n*** End Patch")
    rig.configure(agent={"formatEdits": True})
    patch = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n+c=3\n*** End Patch"
    assert "+c = 3" in await chat.tool("apply_patch", input=patch)
    assert files(rig) == {"b.py": "a=1\nb=2\nc = 3\n"}


async def test_of_errors_that_a_server_sends_unasked_only_new_ones_with_the_changed_name_count(rig, chat, server):
    rig.configure(agent={"autoFix": {"maxIterations": 1}})
    caller = str(rig.write("caller.py", "old()\nold = 1\nother()\n"))
    hidden = str(rig.write("secrets.toml", "old()\n"))
    earlier = [Diagnostic(caller, 2, "error", "was there")]
    later = [Diagnostic(path, line, "error", "new") for path, line in ((caller, 1), (caller, 3), (hidden, 1))]

    async def diagnostics():
        return earlier + later if "old(a)" in files(rig)["a.py"] else earlier

    chat.diagnostics = diagnostics
    request = await chat.turn(call("replace_in_file", path="a.py", search="old()", replace="old(a)"))
    assert request.prompts[-1].endswith("each:\ncaller.py:1: new]")


async def test_a_hook_that_guards_edits_sees_each_file_of_a_rename(rig, chat, server):
    server.results["rename"] = {"changes": server.both_files}
    guard = {"type": "command", "command": "if grep -q 'file_path.*b.py'; then echo 'b.py is frozen' >&2; exit 2; fi"}
    rig.configure(hooks={"PreToolUse": [{"matcher": "Edit|Write", "hooks": [guard]}]})
    assert "b.py is frozen" in await rename(chat)
    assert files(rig) == FILES


async def test_an_alias_does_not_bring_a_hidden_files_values_or_documentation(rig, chat, server):
    rig.configure(sandbox={"hidden": ["closed"]})
    rig.write("a.py", 'def old(tone="soft"):\n    """Plays a tune."""\n')
    server.results["definition"] = location(rig.root / "a.py")
    signature = "```python\ndef old(tone='soft', pin='quince', tries=4711)\n```"
    server.results["hover"] = {"contents": f"{signature}\nPlays a tune.\nThe vault opens at noon."}

    async def diagnostics():
        return [Diagnostic(str(rig.root / "a.py"), 1, "error", """Type "Literal['quince']" is not "int\"""")]

    chat.diagnostics = diagnostics
    hover, errors = await results(chat, lookup("hover", "a.py", "old"), lookup("diagnostics"))
    assert hover.endswith("def old(tone='soft', pin=…, tries=…)\n```\nPlays a tune.")
    assert 'Type "Literal[…]" is not "int"' in errors


async def test_files_that_a_busy_server_could_not_check_are_named(rig, chat, server):
    async def diagnose(paths, seconds, with_warnings=False):
        return [FileReport(str(path), "busy", ()) for path in paths]

    chat.diagnose = diagnose
    await chat.tool("replace_in_file", path="a.py", search="pass", replace="return 1")
    assert "new errors were not looked for in a.py" in chat.notices


async def test_a_word_in_a_comment_is_not_reported_as_an_unused_symbol(rig, chat, server):
    rig.write("a.py", "# Uses the pager.\n")
    server.results["references"] = []
    result = await chat.tool("language_server", operation="references", path="a.py", symbol="pager")
    assert "knows no symbol pager" in result and "Uses the pager" in result
