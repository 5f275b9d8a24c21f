"""apply_patch in a chat: who is offered it, how it is understood, reviewed and landed, and its guards."""

import json
import re

import pytest

from lca_core.protocol.editor import Buffer, Decision, Diagnostic, Diff, FileReport
from lca_core.protocol.events import ToolEnded
from tests.support.model_server import DONE, Raw, Turn, call, delta, say
from tests.support.teams import last, play, run, team

EDIT = "*** Update File: a.py\n@@\n-x = 1\n+x = 2"
ADD = "*** Add File: new/b.py\n+y = 1"
DELETE = "*** Delete File: old.txt"
MOVE = "*** Update File: run.sh\n*** Move to: bin/run.sh\n@@\n-one\n+two"
BEFORE = {"a.py": "x = 1\n", "old.txt": "old\n", "run.sh": "one\n"}
AFTER = {"a.py": "x = 2\n", "new/b.py": "y = 1\n", "bin/run.sh": "two\n"}
PASSWORD = "hunter2hunter2"


def patch(*sections):
    return "\n".join(("*** Begin Patch", *sections, "*** End Patch"))


WHOLE = patch(EDIT, ADD, DELETE, MOVE)


@pytest.fixture
def files(rig):
    for name, content in BEFORE.items():
        rig.write(name, content)
    (rig.root / "run.sh").chmod(0o755)

    def read():
        paths = (path for path in rig.root.rglob("*") if path.is_file() and ".lca" not in path.parts)
        return {str(path.relative_to(rig.root)): path.read_text() for path in paths}

    return read


@pytest.mark.parametrize(
    ("name", "is_gpt"),
    [
        *((name, True) for name in ("gpt-5", "openai/GPT-4.1-mini", "gpt-oss:20b", "codex-mini-latest", "o4-mini")),
        *((name, False) for name in ("claude-sonnet-4-5", "gpt4all", "qwen3-gptq-4bit", "demo3")),
    ],
)
async def test_gpt_models_are_offered_it_in_place_of_replace_in_file(rig, chat, name, is_gpt):
    rig.configure(model=name)
    request = await chat.turn(say("Hello."))
    offered, absent = ("apply_patch", "replace_in_file") if is_gpt else ("replace_in_file", "apply_patch")
    assert offered in request.tools
    assert absent not in request.text


async def test_a_patch_has_one_review_and_one_undo(rig, chat, files):
    told = await chat.tool("apply_patch", input=WHOLE)
    assert files() == AFTER
    assert (rig.root / "bin/run.sh").stat().st_mode & 0o111
    assert "Moved run.sh to bin/run.sh (+1 -1 lines)" in told
    (approval,) = chat.asked
    assert (approval.kind, approval.detail_is_diff, approval.always) == ("delete", True, "")
    assert "Edit a.py\n@@ -1,1 +1,1 @@\n-x = 1\n+x = 2" in approval.detail
    await chat.send("/undo")
    assert files() == BEFORE
    assert not (rig.root / "new").exists()


@pytest.mark.parametrize(
    ("failing", "told"),
    [
        ("*** Update File: run.sh\n@@\n-absent", "In run.sh: Nothing was changed: a hunk's text is not in the file"),
        ("*** Update File: olds.txt\n@@\n-old", "The nearest real paths: old.txt"),
        ("*** Delete File: absent", "absent does not exist"),
        ("*** Delete File: folder", "only plain files"),
        ("*** Delete File: link", "only plain files"),
        ("*** Add File: ../elsewhere/a\n+x", "outside"),
        ("*** Add File: folder/\n+x", "names a folder"),
        ("*** Add File: old.txt\n+x", "that you have not seen"),
        ("*** Add File: old.txt/a\n+x", "old.txt/a"),
        ("*** Add File: new/b.py/a\n+x", "new/b.py"),
        ("*** Add File: c\n+[SECRET_0123abcd]", "no known secret"),
        ("*** Add File: n.ipynb\n+{", "break the notebook's JSON"),
        ("*** Update File: run.sh\n*** Move to: old.txt", "old.txt exists already"),
        ("*** Update File: run.sh\n*** Move to: ../elsewhere/a", "outside"),
        ("*** Update File: run.sh\n@@\n-one\n+# ... rest of the code unchanged", "take the place of real code"),
    ],
)
async def test_a_patch_with_one_bad_part_changes_nothing(rig, chat, files, failing, told):
    (rig.root / "folder").mkdir()
    (rig.root / "link").symlink_to("folder")
    assert told in await chat.tool("apply_patch", input=patch(EDIT, ADD, failing))
    assert files() == BEFORE
    assert not chat.asked


@pytest.mark.parametrize(
    "reply",
    [
        call("apply_patch", patch=patch(EDIT)),
        *(
            call("execute_command", command=form.format(patch(EDIT)), timeout=5)
            for form in (
                "apply_patch <<'END'\n{}\nEND",
                'applypatch << "EOF"\n{}\nEOF\n',
                "apply_patch <<PATCH\n{}",
                "cat <<'END' | apply_patch\n{}\nEND",
                "apply_patch '{}'",
                "bash -lc \"apply_patch <<'END'\n{}\nEND\"",
            )
        ),
        call(
            "execute_command", command=f"cd sub && apply_patch <<'END'\n{patch(EDIT.replace('a.py', '../a.py'))}\nEND"
        ),
        call("execute_command", command=["apply_patch", patch(EDIT)]),
        Raw([delta(tool_calls=[{"id": "c", "function": {"name": "apply_patch", "arguments": patch(EDIT)}}]), DONE]),
        say(f'<tool_call name="apply_patch">{json.dumps({"input": patch(EDIT)})}</tool_call>'),
    ],
)
async def test_it_is_understood_from_any_model_in_each_form(chat, files, reply):
    request = await chat.turn(reply)
    assert request.results == ["Edited a.py (+1 -1 lines)."]
    assert files()["a.py"] == "x = 2\n"
    assert chat.asked[0].diff == Diff("a.py", "x = 1\n", "x = 2\n")
    assert [event.name for event in chat.events if isinstance(event, ToolEnded)] == ["apply_patch"]


@pytest.mark.parametrize("form", ["apply_patch <<'END'\n{}\nEND\ntouch b", "touch b && apply_patch <<'END'\n{}\nEND"])
async def test_a_patch_among_other_commands_is_refused_whole(chat, files, form):
    assert "must be the whole command" in await chat.tool("execute_command", command=form.format(patch(EDIT)))
    assert files() == BEFORE


async def test_a_command_that_only_holds_a_patch_is_run(chat, files):
    script = f"apply_patch <<'END'\n{patch(EDIT)}\nEND\n"
    await chat.tool("execute_command", command=f"cat > s.sh <<'OUTER'\n{script}OUTER")
    assert files() == BEFORE | {"s.sh": script}


async def test_sections_build_on_one_another(chat, files):
    again = "*** Update File: bin/run.sh\n@@\n two\n+three"
    await chat.tool(
        "apply_patch", input=patch(MOVE, again, "*** Add File: run.sh\n+new", ADD, "*** Delete File: new/b.py")
    )
    assert files() == BEFORE | {"run.sh": "new\n", "bin/run.sh": "two\nthree\n"}


async def test_its_lines_count_as_seen(chat, files):
    await chat.turn(call("apply_patch", input=patch(ADD)), call("write_file", path="new/b.py", content="z = 1\n"))
    assert files()["new/b.py"] == "z = 1\n"


async def test_it_keeps_encodings_and_line_endings(rig, chat):
    rig.write("a.py", "# coding: latin-1\r\nx = 'é'\r\n".encode("latin-1"))
    rig.write(".editorconfig", "[*.bat]\nend_of_line = crlf\n")
    edit = "*** Update File: a.py\n*** Move to: b.py\n@@\n x = 'é'\n+y = 'ü'"
    await chat.tool("apply_patch", input=patch(edit, "*** Add File: c.bat\n+one"))
    assert (rig.root / "b.py").read_bytes() == "# coding: latin-1\r\nx = 'é'\r\ny = 'ü'\r\n".encode("latin-1")
    assert (rig.root / "c.bat").read_bytes() == b"one\r\n"


async def test_it_builds_on_unsaved_text(rig, chat, files):
    async def buffer(path):
        return Buffer(1, b"typed\nx = 1\n") if path.name == "a.py" else None

    async def unsaved_paths():
        return [rig.root / "a.py"]

    chat.buffer = buffer
    chat.unsaved_paths = unsaved_paths
    await chat.tool("apply_patch", input=patch(EDIT, ADD))
    assert files()["a.py"] == "typed\nx = 2\n"
    assert chat.asked[0].notes == ("Also saves your unsaved changes in a.py.",)


@pytest.mark.parametrize(("typed", "lands"), [("first\n\nx = 1\n", True), ("x = 3\n", False)])
async def test_a_change_during_the_review_is_merged_or_stops_all_of_it(rig, chat, files, typed, lands):
    async def approve(_):
        rig.write("a.py", typed)
        return Decision(True)

    chat.approve = approve
    await chat.tool("apply_patch", input=WHOLE)
    assert files() == (AFTER | {"a.py": "first\n\nx = 2\n"} if lands else BEFORE | {"a.py": typed})


async def test_an_editor_shows_each_file_and_one_denial_denies_all(chat, files):
    chat.reviews_together = True
    chat.decisions = [Decision(True), Decision(False, "not that")]
    assert "not that" in await chat.tool("apply_patch", input=WHOLE)
    assert files() == BEFORE
    assert [approval.diff.path for approval in chat.asked[:2]] == ["a.py", "new/b.py"]


async def test_a_revision_lands_and_the_model_is_told(chat, files):
    chat.reviews_together = True
    chat.decisions = [Decision(True, revision=Diff("a.py", None, "x = 9\n"))]
    told = await chat.tool("apply_patch", input=WHOLE)
    assert files() == AFTER | {"a.py": "x = 9\n"}
    assert "The user revised" in told
    assert "+x = 9" in told


async def test_an_approval_of_all_edits_does_not_cover_a_deletion(chat, files):
    chat.decisions = [Decision(True, always=True), Decision(False)]
    await chat.turn(*(call("apply_patch", input=patch(section)) for section in (EDIT, ADD, DELETE)))
    assert [approval.kind for approval in chat.asked] == ["write", "delete"]
    assert files() == BEFORE | {"a.py": "x = 2\n", "new/b.py": "y = 1\n"}


@pytest.mark.parametrize(
    ("section", "danger"),
    [
        ("*** Add File: .envrc\n+x", "runs code later"),
        ("*** Update File: run.sh\n*** Move to: .git/hooks/pre-commit", "runs code later"),
        ("*** Update File: .nvim.lua\n*** Move to: harmless", "runs code later"),
        ("*** Delete File: .nvim.lua", "runs code later"),
        ("*** Delete File: .env", "last copy of a secret"),
        ("*** Update File: .env\n@@\n-DB_PASSWORD={}", "last copy of a secret"),
        ("*** Add File: leak.txt\n+{}", "writes a secret from elsewhere"),
    ],
)
@pytest.mark.parametrize("together", [False, True])
async def test_what_needs_a_person_needs_one_in_a_patch(rig, chat, files, section, danger, together):
    rig.configure(autoApprove=True)
    rig.write(".nvim.lua", "print(1)\n")
    rig.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    before = files()
    placeholder = re.search(r"\[SECRET_\w+\]", await chat.tool("read_file", path=".env"))[0]
    chat.reviews_together = together
    chat.decisions = [Decision(False)]
    await chat.tool("apply_patch", input=patch(EDIT, section.format(placeholder)))
    assert danger in chat.asked[0].danger
    assert files() == before


async def test_a_placeholder_stands_for_its_secret_and_a_made_up_password_stays_visible(rig, chat):
    rig.configure(autoApprove=True)
    rig.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    line = (await chat.tool("read_file", path=".env")).strip()
    move = f"*** Update File: .env\n*** Move to: .env.local\n@@\n {line}\n+ADMIN_PASSWORD=invented7value"
    request = await chat.turn(call("apply_patch", input=patch(move)), call("read_file", path=".env.local"))
    assert (rig.root / ".env.local").read_text() == f"DB_PASSWORD={PASSWORD}\nADMIN_PASSWORD=invented7value\n"
    assert request.results[-1] == f"{line}\nADMIN_PASSWORD=invented7value\n"
    assert PASSWORD not in request.text + repr(chat.events)
    assert not chat.asked


async def test_a_read_only_mode_refuses_both_forms(chat, files):
    chat.session.set_mode("plan")
    command = f"apply_patch <<'END'\n{WHOLE}\nEND"
    request = await chat.turn(
        Turn(calls=(("apply_patch", {"input": WHOLE}), ("execute_command", {"command": command})))
    )
    assert ["not allowed in Plan mode" in result for result in request.results] == [True, True]
    assert files() == BEFORE


async def test_new_errors_in_any_of_its_files_go_back_to_the_model(chat, files):
    async def diagnose(paths, _):
        broken = [str(path) for path in paths if path.name == "b.py" and path.exists()]
        return [FileReport(path, "reported", [Diagnostic(path, 1, "error", "bad y")]) for path in broken]

    chat.diagnose = diagnose
    request = await chat.turn(call("apply_patch", input=WHOLE))
    assert "new/b.py:1: bad y" in request.text


@pytest.mark.parametrize(
    ("tools", "told"),
    [
        (["read_file"], 'no tool "apply_patch"'),
        (["replace_in_file", "write_file"], "you do not have delete_file"),
        (["apply_patch"], "Deleted old.txt"),
    ],
)
def test_a_team_member_gets_no_more_than_its_tools_allow(rig, files, tools, told):
    team(rig, {"id": "a", "tools": tools})
    play(rig, a=call("apply_patch", input=WHOLE))
    run(rig, status=None)
    assert told in last(rig, "a").results[0]
    assert files() == (AFTER if tools == ["apply_patch"] else BEFORE)


def test_composer_stages_it(rig, files):
    on_disk = []
    again = call("apply_patch", input=patch("*** Update File: bin/run.sh\n*** Move to: run2.sh"))
    play(
        rig,
        programmer=[call("apply_patch", input=WHOLE), again, lambda _: on_disk.append(files())],
        reviewer="APPROVED",
    )
    rig.lca("run", "--yes", "--mode", "composer", "Go", status=None)
    assert on_disk == [BEFORE]
    assert files() == {"a.py": "x = 2\n", "new/b.py": "y = 1\n", "run2.sh": "two\n"}
    assert (rig.root / "run2.sh").stat().st_mode & 0o111


async def test_with_approval_it_changes_gits_own_files(rig, chat):
    rig.git("init", "-q")
    config = "*** Update File: .git/config\n@@\n+[alias]\n+\tst = status"
    await chat.tool("apply_patch", input=patch(config, "*** Add File: .git/hooks/pre-commit\n+true"))
    assert rig.git("config", "alias.st") == "status\n"
    assert (rig.root / ".git/hooks/pre-commit").read_text() == "true\n"


@pytest.mark.parametrize("arguments", [{"patchText": patch(EDIT)}, {"diff": patch(EDIT).replace("Patch", "Patch ***")}])
async def test_other_spellings_of_a_patch_land(rig, chat, arguments):
    path = rig.write("a.py", "x = 1\n")
    await chat.tool("apply_patch", **arguments)
    assert path.read_text() == "x = 2\n"
