"""Approvals that need a person, trust, keys and undo in a real Neovim."""

import pytest

from tests.support.chat import ask, decide, draft, idle, propose, shown, transcript
from tests.support.model_server import call, say
from tests.support.network import user_proxy
from tests.support.projects import is_paused, pause, resume
from tests.support.rig import BUGGY, FIX, until


def sh(command, **more):
    return call("execute_command", command=command, **more)


def test_a_host_needs_a_person_has_a_red_banner_and_lasts_one_command(rig, nvim):
    rig.configure(autoApprove=True)
    with user_proxy(rig) as proxy:
        nvim.lua("vim.env.http_proxy = ...", proxy.url)
        fetch = "curl -s http://packages.example.invalid/"
        rig.model.script(sh(fetch + "a"), sh(fetch + "b"), say("That is all."))
        nvim.command("LcaChat Go")
        until(lambda: nvim.look("NETWORK") not in (None, nvim.look("curl -s")), "the banner shows")
        assert "gA" in transcript(nvim)
        nvim.command("LcaApprove")
        shown(nvim, "$ curl -s http://packages.example.invalid/b")
        until(lambda: nvim.lua("return require('lca.review').is_pending()"), "it asks again")
        decide(nvim, "LcaDeny")
    assert proxy.targets == ["http://packages.example.invalid/a"]


def test_an_approval_for_the_chat_covers_only_the_same_command(rig, nvim):
    rig.configure(commands={"mode": "ask"})
    rig.model.script(sh("echo . >> n"), sh("echo . >> n"), sh("echo other"), say("That is all."))
    nvim.command("LcaChat Go")
    shown(nvim, "gA")
    nvim.command("LcaApprove always")
    shown(nvim, "$ echo other")
    decide(nvim, "LcaDeny")
    assert (rig.root / "n").read_text() == ".\n.\n"


def test_review_goes_to_a_waiting_command(rig, nvim):
    rig.model.script(sh("touch ran"), say("That is all."))
    nvim.command("LcaChat Go")
    shown(nvim, "gA")
    nvim.command("1wincmd w | Lca review")
    assert nvim.lua("return vim.bo.filetype == 'lca' and vim.fn.maparg('ga', 'n') ~= ''")
    decide(nvim, "LcaDeny")


@pytest.mark.usefixtures("either_place")
def test_a_file_that_a_command_leaves_is_shown_and_can_be_kept_and_undone(rig, nvim):
    rig.configure(autoApprove=True)
    rig.model.script(sh("echo use-$((6*7)) > .envrc"), say("That is all."))
    nvim.command("LcaChat Go")
    until(lambda: any("use-42" in side for side in nvim.diff()), "its diff is open")
    assert not (rig.root / ".envrc").exists()
    decide(nvim, "LcaApprove")
    assert (rig.root / ".envrc").read_text() == "use-42\n"
    assert "created .envrc" in transcript(nvim)
    nvim.command("Lca undo")
    until(lambda: not (rig.root / ".envrc").exists(), "it is undone")


def test_git_remote_add_asks_even_under_auto_approval(rig, nvim):
    rig.configure(autoApprove=True)
    rig.git("init")
    rig.model.script(sh("git remote add origin ../elsewhere"), say("That is all."))
    nvim.command("LcaChat Go")
    shown(nvim, "run code later")
    decide(nvim, "LcaApprove")
    assert rig.git("remote") == "origin\n"


def test_undo_and_redo_reach_open_buffers_and_keep_what_was_typed(rig, nvim):
    calc = rig.write("calc.py", BUGGY)
    nvim.command("edit calc.py | call append(0, '# before')")
    propose(rig, nvim)
    decide(nvim, "LcaApprove")
    nvim.command("call append('$', '# after') | Lca undo")
    shown(nvim, "Undid")
    assert nvim.buffer(calc) == ["# before", *BUGGY.splitlines(), "# after"]
    nvim.command("Lca redo")
    until(lambda: "a + b" in nvim.buffer(calc)[2], "the buffer follows")


def test_a_buffer_keeps_its_text_through_an_undo_that_deletes_its_file(rig, nvim):
    rig.configure(autoApprove=True)
    ask(rig, nvim, call("write_file", path="new.txt", content="made\n"))
    nvim.command("edit new.txt | Lca undo")
    shown(nvim, "Undid")
    assert not (rig.root / "new.txt").exists()
    assert nvim.buffer(rig.root / "new.txt") == ["made"]
    nvim.command("Lca redo")
    until((rig.root / "new.txt").exists, "the file is back")
    assert nvim.buffer(rig.root / "new.txt") == ["made"]


@pytest.mark.usefixtures("either_place")
def test_a_file_saved_while_a_command_runs_is_not_undone(rig, nvim):
    rig.configure(autoApprove=True)
    mine = rig.write("mine.txt", "old\n")
    rig.model.script(sh(f"touch began; {pause(rig)}"))
    nvim.command("edit mine.txt | LcaChat Go")
    until(lambda: is_paused(rig), "the command runs")
    nvim.command("call setline(1, 'new') | write")
    resume(rig)
    idle(nvim)
    nvim.command("Lca undo")
    shown(nvim, "Undid")
    assert mine.read_text() == "new\n" and not (rig.root / "began").exists()


def test_the_picker_rewinds_files_and_conversation(rig, nvim):
    rig.configure(autoApprove=True)
    calc = rig.write("calc.py", BUGGY)
    ask(rig, nvim, call("write_file", path="kept", content="x"), text="Apples")
    ask(rig, nvim, FIX, text="Pears")
    ask(rig, nvim, sh("touch later"), text="Plums")
    nvim.command("Lca rewind")
    shown(nvim, "turn 3")
    nvim.type("Pears<CR>")
    shown(nvim, "Files and conversation")
    nvim.type("<CR>")
    shown(nvim, "Rewound the conversation")
    assert sorted(path.name for path in rig.root.iterdir()) == ["calc.py", "kept"] and calc.read_text() == BUGGY
    assert draft(nvim) == "Pears" and "Plums" not in transcript(nvim)
    ask(rig, nvim)
    assert [word in rig.model.requests[-1].text for word in ("Apples", "Pears", "Plums")] == [True, False, False]


def test_config_trust_key_checkpoint_and_audit(rig, nvim):
    nvim.lua("require('lca').setup({ maxTokens = 77, sandbox = { hidden = { 'x' } } })")
    rig.write(".lca/config.yaml", "autoApprove: true")
    nvim.command("Lca trust")
    shown(nvim, 'autoApprove: "true"')
    nvim.type("ga")
    until((rig.home / ".lca/trust.json").exists, "it is trusted")
    nvim.command("Lca key openai")
    shown(nvim, "API key")
    nvim.type("key-1234567<CR>")
    until((rig.home / ".lca/keys.json").exists, "the key is stored")
    nvim.command("Lca checkpoint save one")
    shown(nvim, 'Saved the checkpoint "one"')
    ask(rig, nvim, sh("touch ran"))
    request = rig.model.requests[0]
    assert (request.body["max_tokens"], request.headers["authorization"]) == (77, "Bearer key-1234567")
    assert (rig.root / "ran").exists()
    nvim.command("Lca config")
    until(lambda: nvim.shows("editor   77") and nvim.shows("project  true"), "the layers show")
    nvim.command("Lca audit")
    until(lambda: any("records verify" in message for message in nvim.messages), "the verdict shows")
    nvim.command("checkhealth lca")
    until(lambda: nvim.shows("Holds: the network is closed"), "the guarantees show")
