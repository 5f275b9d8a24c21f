"""A sub-agent that makes a change, and the private view on which it works."""

import threading

from tests.support.model_server import Turn, call, error, say
from tests.support.rig import BUGGY, FIX

DELEGATE = call("delegate_task", task="Fix add", change=True)


def run(command):
    return call("execute_command", command=command)


def results_of_sub_agent(rig, *steps, **options):
    """Have a sub-agent take these steps. Return what it was told."""
    rig.turn(DELEGATE, *steps, say("I am through."), say("Over."), **options)
    return rig.model.requests[-2].results


def after(action, reply):
    """Do something as the user just before this reply."""

    def respond(_):
        action()
        return reply

    return respond


def test_its_edits_and_commands_land_together_and_are_one_undo(rig, any_place):
    calc = rig.write("calc.py", BUGGY)
    seen = []
    look = after(lambda: seen.append(sorted(path.name for path in rig.root.iterdir())), run("cat calc.py made.txt"))
    results = results_of_sub_agent(rig, FIX, run("echo made > made.txt"), look)
    assert seen == [["calc.py"]]
    assert "a + b\nmade" in results[-1]
    assert "a + b" in calc.read_text()
    assert "changes of calc.py, made.txt were applied" in rig.model.requests[-1].results[-1]
    rig.lca("undo")
    assert list(rig.root.iterdir()) == [calc]
    assert calc.read_text() == BUGGY


def test_only_the_landing_needs_an_approval(rig, any_place):
    calc = rig.write("calc.py", BUGGY)
    results = results_of_sub_agent(rig, FIX, run("echo ran-$((6*7)) | tee made.txt"), flags=(), status=4)
    assert "ran-42" in results[-1]
    assert "were not applied" in rig.model.requests[-1].results[-1]
    assert list(rig.root.iterdir()) == [calc]
    assert calc.read_text() == BUGGY


def test_it_does_not_see_what_the_user_does_meanwhile(rig, any_place):
    rig.write("kept.txt", "original\n")
    rig.write("gone/away.txt", "still here\n")

    def work():
        rig.write("kept.txt", "half typed\n")
        rig.write("new/mine.txt", "half typed\n")
        (rig.root / "gone/away.txt").unlink()
        (rig.root / "gone").rmdir()

    read, missing, listed, found, shown = results_of_sub_agent(
        rig,
        after(work, call("read_file", path="kept.txt")),
        call("read_file", path="new/mine.txt"),
        call("list_files", recursive=True),
        call("grep", pattern="half|here"),
        run("cat kept.txt gone/away.txt; ls"),
    )
    assert read == "original\n"
    assert "does not exist" in missing
    assert listed.split() == ["gone/away.txt", "kept.txt"]
    assert found == "gone/away.txt:1: still here"
    assert shown.startswith("original\nstill here\ngone\nkept.txt\n")


def test_a_file_can_be_made_in_a_folder_that_the_user_has_made_too(rig, any_place):
    write = after(lambda: rig.write("new/mine.txt", "mine\n"), call("write_file", path="new/its.txt", content="its\n"))
    results = results_of_sub_agent(rig, write, run("ls new"))
    assert results[-1].startswith("its.txt\n[")
    assert sorted(path.name for path in (rig.root / "new").iterdir()) == ["its.txt", "mine.txt"]


def test_it_is_merged_with_what_the_user_did_meanwhile(rig):
    calc = rig.write("calc.py", BUGGY)
    results_of_sub_agent(rig, after(lambda: calc.write_text(f"# Mine\n{BUGGY}"), FIX))
    assert calc.read_text() == "# Mine\ndef add(a, b):\n    return a + b\n"


def test_of_two_that_change_the_same_line_one_lands_and_the_other_is_reported(rig):
    calc = rig.write("calc.py", BUGGY)
    both_have_begun = threading.Barrier(2, timeout=20)

    def reply(request):
        if "delegate_task" in request.tools:
            tasks = tuple(("delegate_task", {"task": body, "change": True}) for body in ("a + b", "b + a"))
            return say("Over.") if request.results else Turn(calls=tasks)
        if request.results:
            return say("I am through.")
        both_have_begun.wait()
        return call("replace_in_file", path="calc.py", search="a - b", replace=request.prompts[-1])

    rig.model.default = reply
    rig.lca("run", "--yes", "Fix it twice", status=4)
    results = dict(zip(("a + b", "b + a"), rig.model.requests[-1].results, strict=True))
    (landed,) = (body for body, result in results.items() if "were applied" in result)
    assert calc.read_text() == BUGGY.replace("a - b", landed)
    assert sum("conflict with changes that were made to calc.py" in result for result in results.values()) == 1


def test_what_it_builds_lasts_between_its_commands_and_stays_private(rig, any_place):
    rig.write(".gitignore", "build/\n")
    results = results_of_sub_agent(rig, run("mkdir build && echo built > build/out"), run("cat build/out"))
    assert results[-1].startswith("built\n")
    assert "No such file" in rig.tool("execute_command", command="cat build/out")


def test_a_file_that_goes_back_to_its_first_text_is_seen_so(rig, any_place):
    rig.write("calc.py", BUGGY)
    back = call("replace_in_file", path="calc.py", search="a + b", replace="a - b")
    use = run("python3 -c 'import calc; print(calc.add(5, 3))'")
    results = results_of_sub_agent(rig, use, FIX, use, back, use)
    assert [result[0] for result in results[::2]] == ["2", "8", "2"]


def test_it_has_the_projects_packages_and_its_own_land_with_the_change(rig):
    rig.write(".gitignore", "node_modules/\n")
    rig.write("node_modules/old/index.js", "old\n")
    rig.write("node_modules/unused/index.js", "unused\n")
    install = run("mkdir node_modules/new && echo new > node_modules/new/index.js && rm -r node_modules/unused")
    seen = []
    use = after(lambda: seen.append((rig.root / "node_modules/new").exists()), run("cat node_modules/*/index.js"))
    results = results_of_sub_agent(rig, install, use)
    assert seen == [False]
    assert results[-1].startswith("new\nold\n[")
    assert sorted(path.name for path in (rig.root / "node_modules").iterdir()) == ["new", "old"]
    rig.lca("undo")
    assert sorted(path.name for path in (rig.root / "node_modules").iterdir()) == ["old", "unused"]


def test_packages_that_the_user_has_changed_meanwhile_stay(rig):
    calc = rig.write("calc.py", BUGGY)
    package = rig.write("node_modules/old/index.js", "old\n")
    fix = after(lambda: package.write_text("the user's\n"), FIX)
    shown = rig.turn(DELEGATE, run("echo its > node_modules/old/index.js"), fix, say("Through."), say("Over."))
    assert "The packages in node_modules have changed meanwhile" in shown
    assert package.read_text() == "the user's\n"
    assert "a + b" in calc.read_text()


def test_a_file_that_runs_code_later_needs_a_person(rig):
    results_of_sub_agent(rig, call("write_file", path=".envrc", content="echo hi\n"), status=4)
    assert not (rig.root / ".envrc").exists()


def test_a_hidden_file_is_not_shown_after_the_user_has_changed_it(rig):
    rig.configure(sandbox={"hidden": ["notes.txt"]})
    rig.write("notes.txt", "for nobody\n")
    results_of_sub_agent(rig, after(lambda: rig.write("notes.txt", "changed\n"), run("cat notes.txt")))
    assert not any("for nobody" in request.text for request in rig.model.requests)


def test_if_its_server_fails_the_turn_says_that_nothing_was_changed(rig):
    calc = rig.write("calc.py", BUGGY)
    rig.turn(DELEGATE, FIX, error(401, "no"), say("Over."), status=4)
    assert "is discarded" in rig.model.requests[-1].results[-1]
    assert calc.read_text() == BUGGY


def test_it_leaves_no_layer_behind(rig):
    results_of_sub_agent(rig, run("echo x > made.txt"))
    assert not list(rig.home.glob(".lca/layers/*/private-*"))


def test_a_caller_that_may_not_edit_cannot_have_it_done(rig):
    rig.turn(DELEGATE, say("Over."), flags=("--yes", "--mode", "plan"))
    assert "You may not edit files here" in rig.model.requests[-1].results[-1]
