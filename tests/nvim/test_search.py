""":Lca search, :Lca index, and the index behind a chat."""

import os
import signal
from pathlib import Path

import pytest

from tests.support.chat import ask, draft, host_pid, see, told
from tests.support.model_server import call, error
from tests.support.rig import until

NET = "import os\n\n\ndef parse_retry_header(value):\n    return int(value)\n"


def test_the_picker_searches_as_one_types_and_opens_attaches_or_lists(rig, nvim):
    rig.write("net (old).py", NET)
    nvim.command("Lca search")
    see(nvim, "Type what the code does")
    nvim.type("retry header")
    see(nvim, "net (old).py:4")
    see(nvim, "return int(value)")
    nvim.type("<CR>")
    until(lambda: nvim.lua("return { vim.fn.expand('%:t'), vim.fn.line('.') }") == ["net (old).py", 4], "it opens")
    rig.write("zoo/pen.py", "def feed_walrus(): ...\n")
    nvim.command("Lca search walrus")
    see(nvim, "zoo/pen.py:1")
    nvim.type("<C-q>")
    until(lambda: [entry["text"] for entry in nvim.call("nvim_eval", "getqflist()")] == ["feed_walrus"], "it is listed")
    nvim.command("Lca search retry")
    see(nvim, "net (old).py:4")
    nvim.type("<C-a>")
    until(lambda: draft(nvim), "it is in the draft")
    nvim.type("Why?<CR>")
    assert "net (old).py:4-5" in until(lambda: rig.model.requests, "it is sent")[0].text
    nvim.command("Lca index --rebuild")
    told(nvim, "The index has 2 files")


@pytest.mark.real_start
def test_a_chat_embeds_in_the_background_sees_unsaved_text_and_outlives_its_index(rig, other, nvim):
    texts = []
    other.routes["/v1/embeddings"] = lambda body: (
        texts.extend(body["input"]) or {"data": [{"embedding": [0.0]} for _ in body["input"]]}
    )
    rig.configure(providers={"near": {"baseUrl": f"{other.origin}/v1"}}, routing={"embedding": "near/tiny"})
    rig.configure(repoMap=True)
    rig.write("net.py", NET)
    nvim.command("edit net.py | call append(0, ['def feed_walrus():', '    pass']) | LcaChat")
    until(lambda: "parse_retry_header" in str(texts), "it is embedded")
    rig.write("late.py", "def otter(): ...\n")
    until(lambda: "otter" in str(texts), "the watcher has brought it in")
    ask(rig, nvim, call("codebase_search", query="feed the walrus"))
    assert "def feed_walrus" in rig.model.requests[-1].results[-1]
    assert "net.py: parse_retry_header" in rig.model.requests[0].text

    (worker,) = (pid for f in Path(f"/proc/{host_pid(nvim)}/task").glob("*/children") for pid in f.read_text().split())
    os.kill(int(worker), signal.SIGKILL)
    see(nvim, "The index is not available")
    ask(rig, nvim, call("codebase_search", query="otter"))
    assert "def otter" in rig.model.requests[-1].results[-1]
    nvim.command("Lca index")
    told(nvim, "The index has 2 files")


def test_embedding_goes_on_in_the_background_once_a_server_that_failed_has_answered(rig, other, nvim):
    texts = []
    other.routes["/v1/embeddings"] = lambda _: error(404, "no such model")
    rig.configure(providers={"near": {"baseUrl": f"{other.origin}/v1"}}, routing={"embedding": "near/tiny"})
    rig.write("net.py", NET)
    nvim.command("LcaChat")
    see(nvim, "words alone")
    other.routes["/v1/embeddings"] = lambda body: (
        texts.extend(body["input"]) or {"data": [{"embedding": [1.0]} for _ in body["input"]]}
    )
    nvim.command("Lca index")
    told(nvim, "with vectors from near/tiny")
    rig.write("late.py", "def otter(): ...\n")
    until(lambda: "otter" in str(texts), "it is embedded, well before the rest of 30 seconds is over")
