"""The Python host: its start, its death and its end."""

import json
import os
import signal

import pytest

from tests.support.chat import ask, draft, host_pid, propose, shown, transcript
from tests.support.editor import Editor
from tests.support.model_server import call, say
from tests.support.projects import is_paused, pause
from tests.support.rig import BUGGY, alive, until

pytestmark = pytest.mark.real_start


def test_project_files_cannot_shadow_the_hosts_imports(rig, nvim):
    for name in ("json", "httpx", "pynvim", "lca_core"):
        rig.write(f"{name}.py", "open('shadowed', 'w')")
    nvim.lua("vim.env.PYTHONPATH = ...", str(rig.root))  # as direnv or a shell profile may set it
    nvim.command("LcaChat Hello")
    until(lambda: nvim.shows("All done.") or (rig.root / "shadowed").exists(), "the turn ends")
    assert not (rig.root / "shadowed").exists()


def test_nothing_is_loaded_before_first_use(nvim):
    assert not nvim.lua("return vim.tbl_filter(function(n) return n:find('^lca') end, vim.tbl_keys(package.loaded))")
    assert host_pid(nvim) is None


@pytest.mark.each_neovim
def test_a_dead_host_restarts_and_the_conversation_goes_on(rig, nvim):
    calc = rig.write("calc.py", BUGGY)
    ask(rig, nvim, say("quince"))
    propose(rig, nvim)
    os.kill(host_pid(nvim), signal.SIGSTOP)
    nvim.command("LcaChat Typed meanwhile")
    os.kill(host_pid(nvim), signal.SIGKILL)
    shown(nvim, "host process died")
    assert not nvim.diff() and draft(nvim) == "Typed meanwhile" and calc.read_text() == BUGGY
    ask(rig, nvim, say("Back again."))
    assert "quince" in rig.model.requests[-1].text and "interrupted" in rig.model.requests[-1].results[0]
    assert "quince" in transcript(nvim) and "Back again." in transcript(nvim)


@pytest.mark.parametrize("how", ["quit", "kill"])
def test_no_process_outlives_neovim(rig, nvim_program, how):
    rig.configure(autoApprove=True)
    nvim = Editor(rig, program=nvim_program)
    rig.model.script(call("execute_command", command=f"{pause(rig)}; : {rig.root}"))
    nvim.command("LcaChat Go")
    until(lambda: is_paused(rig), "the command runs")
    host = host_pid(nvim)
    assert host in alive("lca_plugin.py")
    nvim.close() if how == "quit" else nvim.process.kill()
    until(lambda: host not in alive("lca_plugin.py") and not alive(f": {rig.root}"), "all are gone")


def test_commands_get_the_editors_current_variables_but_not_its_socket(rig, nvim):
    rig.configure(autoApprove=True)
    ask(rig, nvim)
    nvim.command("let $SET_LATER = 'yes'")
    ask(rig, nvim, call("execute_command", command='echo "$SET_LATER:$NVIM:"'))
    assert rig.model.requests[-1].results[0].startswith("yes::")


@pytest.mark.parametrize(("python", "words"), [("/no/such/python", "is not a program"), ("false", "did not start")])
def test_a_python_that_does_not_work_is_named_and_the_message_kept(rig, nvim, python, words):
    nvim.lua("require('lca').setup({ python = ... })", python)
    ask(rig, nvim, text="My words")
    assert transcript(nvim).count(words) == 1 and draft(nvim) == "My words"
    nvim.lua("require('lca').setup({})")
    ask(rig, nvim)
    assert "All done." in transcript(nvim)


@pytest.mark.each_neovim
def test_checkhealth_reports_the_settings(rig, nvim):
    rig.configure(maxTokenz=1)
    nvim.command("checkhealth lca")
    until(lambda: nvim.shows("The model is scripted") and nvim.shows('did you mean "maxTokens"'), "the report shows")
    assert not nvim.shows("ERROR") and not rig.model.fetched


def test_a_checkpoint_leaves_out_a_hidden_file_when_the_settings_name_a_variable_set_later(rig, nvim):
    ask(rig, nvim)
    nvim.command(f"let $BOX = '{rig.model.origin}'")
    rig.yaml(provider="openai", baseUrl="${env:BOX}/v1", model="m", repoMap=False, sandbox={"hidden": ["private"]})
    hidden = rig.write("private/data.txt", "saved")
    other = rig.write("other.txt", "saved")
    nvim.command("Lca checkpoint save one")
    until(lambda: "one" in rig.lca("checkpoint", "list").stdout, "it is saved")
    hidden.write_text("edited")
    other.write_text("edited")
    nvim.command("Lca checkpoint restore one")
    until(lambda: other.read_text() == "saved", "it is restored")
    assert hidden.read_text() == "edited"


def test_the_host_follows_the_editors_lca_home(rig, nvim, other):
    ask(rig, nvim)
    settings = rig.settings | {"baseUrl": f"{other.origin}/v1"}
    (rig.outside / "setup.json").write_text(json.dumps(settings))
    nvim.command(f"let $LCA_HOME = '{rig.outside}'")
    nvim.command("Lca new")
    nvim.command("LcaChat Hello")
    until(lambda: other.requests, "the new folder's server is asked")
    assert len(rig.model.requests) == 1
