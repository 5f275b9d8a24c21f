"""Background jobs and their questions in a real Neovim."""

import os
import re
import signal as signals
import threading
import uuid

import httpx
import pytest

from tests.support.chat import ask, draft, host_pid, idle, see, shown, told, transcript
from tests.support.editor import Editor
from tests.support.jobs import FETCH, HOST, PORT, after, fetch, job, server, signal
from tests.support.model_server import DONE, Raw, delta, say
from tests.support.network import user_proxy
from tests.support.projects import shell
from tests.support.review import press
from tests.support.rig import alive, until


@pytest.fixture(autouse=True)
def auto_approve(rig):
    rig.configure(autoApprove=True)


@pytest.fixture
def proxy(rig, nvim):
    with user_proxy(rig) as made:
        nvim.lua("vim.env.http_proxy = ...", made.url)
        yield made


def status(nvim):
    return nvim.lua("return require('lca').status()")


def output(nvim):
    return nvim.lua(
        """
        for _, buf in ipairs(vim.api.nvim_list_bufs()) do
          if vim.bo[buf].filetype == 'lca_job' then return vim.api.nvim_buf_get_lines(buf, 0, -1, false) end
        end
        return {}
        """
    )


def completions(nvim, line):
    return nvim.call("nvim_call_function", "getcompletion", [line, "cmdline"])


def record_urls(nvim):
    nvim.lua("vim.ui.open = function(url) vim.g.opened = url end")


def opened_url(nvim):
    return until(lambda: nvim.lua("return vim.g.opened"), "the browser opens")


@pytest.mark.each_neovim
def test_a_server_shows_in_the_bar_and_is_opened_read_and_stopped(rig, nvim):
    rig.write("page.txt", "hello")
    rig.configure(model="a-model-whose-name-is-longer-than-the-whole-bar-of-the-chat")
    nvim.call("nvim_ui_try_resize", 100, 30)
    record_urls(nvim)
    window = nvim.call("nvim_call_function", "win_getid", [])
    ask(rig, nvim, server(), say("It runs."))
    see(nvim, f"Act · 1 job :{PORT} · a-model")
    assert [(each["id"], each["ports"]) for each in status(nvim)["jobs"]] == [(1, [PORT])]
    assert nvim.lua("return require('lca').statusline()").endswith(f" · 1 job :{PORT}")
    assert completions(nvim, "Lca jobs ") == ["open", "stop", "1"]
    assert completions(nvim, "Lca jobs open 1 ") == [str(PORT)]

    nvim.command("Lca toggle")
    nvim.command("Lca jobs open")
    url = opened_url(nvim)
    told(nvim, url)
    nvim.command("Lca jobs 1")
    assert fetch(url + "page.txt") == "hello"
    see(nvim, "GET /page.txt")
    assert nvim.call("nvim_call_function", "win_getid", []) == window
    nvim.command("Lca jobs 1")
    assert nvim.lua("return vim.bo.filetype") == "lca_job"

    nvim.command("Lca jobs stop 1")
    told(nvim, "Job 1 was stopped.")
    see(nvim, "Job 1 stopped")
    assert status(nvim)["jobs"] == []
    until(lambda: is_refused(url), "its port is closed")


def is_refused(url):
    try:
        fetch(url)
    except httpx.TransportError as error:
        return isinstance(error, httpx.ConnectError)
    return False


def test_the_picker_previews_chooses_among_ports_and_stops(rig, nvim):
    record_urls(nvim)
    both = f"python3 -m http.server {PORT} -b 127.0.0.1 & python3 -m http.server {PORT + 1} -b 127.0.0.1"
    ask(rig, nvim, job(f"echo started-$((6*7)); {both}"), say("It runs."))
    see(nvim, f"1 job :{PORT} :{PORT + 1}")
    nvim.command("Lca toggle")
    nvim.command("Lca jobs")
    see(nvim, "started-42")
    nvim.type("<C-o>")
    see(nvim, "Ports of job 1")
    nvim.type("<Down><CR>")
    assert "Directory listing" in fetch(opened_url(nvim))
    nvim.command("Lca jobs")
    see(nvim, "started-42")
    nvim.type("<C-x>")
    told(nvim, "Job 1 was stopped.")


def test_wrong_words_are_explained(rig, nvim):
    nvim.command("Lca jobs")
    told(nvim, "No job has run")
    assert not host_pid(nvim)
    ask(rig, nvim, job("sleep 600"), say("It runs."))
    for words, message in (
        ("7", "There is no job 7."),
        ("stop one", "Use :Lca jobs"),
        ("open 1", "Job 1 listens on no port."),
    ):
        nvim.command(f"Lca jobs {words}")
        told(nvim, message)
    assert len(status(nvim)["jobs"]) == 1


def test_the_output_follows_a_flood_keeps_its_end_and_stays_text(rig, nvim):
    lines = r"printf '10%%\r100%%\n\033[31mred\033[0m %%{1+1}\nvim: set ft=sh:\nhalf'"
    script = f"{after('one')}; seq 300000; {after('two')}; {lines}; {after('three')}; echo ' whole'; exit 3"
    ask(rig, nvim, job(script), say("It runs."))
    nvim.command("Lca jobs 1")
    signal(rig, "one")
    until(lambda: output(nvim)[-1] == "300000", "the flood has passed")
    see(nvim, "300000")
    assert len(output(nvim)) <= 10_000
    signal(rig, "two")
    until(lambda: output(nvim)[-1] == "half", "the unfinished line shows")
    signal(rig, "three")
    told(nvim, "Job 1 exited with status 3.")
    until(lambda: output(nvim)[-1] == "half whole", "the line is finished")
    assert output(nvim)[-5:-1] == ["300000", "100%", "red %{1+1}", "vim: set ft=sh:"]
    assert "1 job" not in nvim.screen()


def test_the_bar_is_right_after_a_replay_a_new_chat_and_a_killed_host(rig, nvim):
    marker = f"sleep 600.{uuid.uuid4().int % 10**9}"
    ask(rig, nvim, job(marker), say("It runs."))
    nvim.lua("require('lca.chat').get():call('replay', {})")
    ask(rig, nvim, say("Still."))
    see(nvim, "1 job")
    nvim.command("Lca jobs 1")
    nvim.command("LcaChat /new")
    until(lambda: not alive(marker), "the job ends")
    see(nvim, "Job 1 stopped")
    assert "· 1 job" not in nvim.screen()

    ask(rig, nvim, job(marker), say("It runs."))
    see(nvim, "· 1 job")
    os.kill(host_pid(nvim), signals.SIGKILL)
    shown(nvim, "The chat's job has ended.")
    until(lambda: not alive(marker), "the job ends")
    assert "· 1 job" not in nvim.screen()
    assert status(nvim)["jobs"] == []


@pytest.mark.real_start
@pytest.mark.parametrize("ending", ["tabclose", "qall", "kill Neovim", "kill the host"])
def test_no_process_and_no_temporary_folder_outlasts_the_chat(rig, nvim_program, ending):
    temporary = rig.home.parent / "tmp"
    temporary.mkdir()
    rig.env["TMPDIR"] = str(temporary)
    marker = f"sleep 600.{uuid.uuid4().int % 10**9}"
    nvim = Editor(rig, program=nvim_program)
    try:
        nvim.command("tabnew")
        ask(rig, nvim, job(f"setsid {marker} & {marker}"), say("It runs."))
        assert alive(marker)
        assert list(temporary.glob("lca-tmp-*"))
        host = host_pid(nvim)
        if ending == "tabclose":
            nvim.command("tabclose")
        elif ending == "qall":
            nvim.close()
        else:
            os.kill(nvim.process.pid if ending == "kill Neovim" else host, signals.SIGKILL)
        until(lambda: not alive(marker), "the job ends")
        if ending == "kill the host":
            rig.tool("execute_command", command="true")
        until(lambda: not list(temporary.glob("lca-tmp-*")), "the folder is removed")
    finally:
        nvim.process.kill()


def test_a_command_asks_for_a_host_below_its_output(rig, nvim, proxy):
    rig.model.script(shell(f"echo resolving-$((6*7)); sleep 0.5; {FETCH}"), shell(FETCH), say("That is all."))
    nvim.command("LcaChat Go")
    shown(nvim, "gK")
    card = (
        rf"\? Connect to {HOST} · needs your approval\n    \$ echo .*\n    resolving-42\n .*NETWORK.*\n.*this command"
    )
    until(lambda: re.search(card, transcript(nvim)), "the card is whole")
    nvim.command("LcaApprove always")
    idle(nvim)
    assert len(proxy.targets) == 2


@pytest.mark.each_neovim
def test_a_job_asks_between_turns_without_taking_keys_or_the_window(rig, nvim, proxy):
    ask(rig, nvim, job(f"{after('go')}; {FETCH}; sleep 600"), say("It runs."))
    nvim.command("Lca toggle")
    nvim.type("ityped ")
    signal(rig, "go")
    see(nvim, f"Job 1: Connect to {HOST}")
    see(nvim, "A job waits for your approval")
    until(lambda: nvim.look("NETWORK") not in (None, nvim.look("$ until")), "the banner is red")
    assert status(nvim)["state"] == "approval"
    nvim.type("on<Esc>")
    until(lambda: nvim.call("nvim_get_current_line") == "typed on", "the keys go to the file")

    nvim.type(":LcaChat<CR>")
    press(nvim, "ga y")
    assert draft(nvim) == "ga y"
    assert proxy.targets == []
    press(nvim, "<Esc>ga")
    until(lambda: proxy.targets, "the host is reached")
    assert status(nvim)["state"] == "idle"
    assert "NETWORK" not in transcript(nvim)
    assert draft(nvim) == "ga y"


def test_a_jobs_question_stays_below_a_reply_and_outlasts_its_turn_but_not_its_job(rig, nvim, proxy):
    release = threading.Event()

    def chunks():
        yield delta(content="```py\nfirst = ")
        release.wait(20)
        yield from (delta(content="1\n" + "more = 2\n" * 80 + "```\n"), delta("stop"), DONE)

    rig.model.script(job(f"{after('go')}; {FETCH} & {after('end')}; kill $!"), Raw(chunks()))
    nvim.command("LcaChat Go")
    shown(nvim, "first =")
    signal(rig, "go")
    see(nvim, "NETWORK")
    release.set()
    idle(nvim)
    assert "py \nfirst = 1\nmore = 2\n" in transcript(nvim)
    see(nvim, "NETWORK")
    nvim.lua("require('lca.chat').get():call('replay', {})")
    nvim.command("LcaChat /jobs")
    shown(nvim, "Job 1 is running")
    idle(nvim)
    assert transcript(nvim).count("NETWORK") == 1
    assert transcript(nvim).endswith("gK for this project")

    signal(rig, "end")
    until(lambda: status(nvim)["state"] == "idle", "the question is withdrawn")
    assert "NETWORK" not in transcript(nvim)
    assert proxy.targets == []


def test_the_model_is_told_why_a_jobs_host_was_denied(rig, nvim, proxy):
    ask(rig, nvim, job(f"{after('go')}; {FETCH}; sleep 600"), say("It runs."))
    signal(rig, "go")
    see(nvim, "NETWORK")
    nvim.command("LcaDeny use the mirror")
    ask(rig, nvim, shell("true"), say("I see."))
    assert "use the mirror" in rig.model.requests[-1].text
    assert proxy.targets == []
