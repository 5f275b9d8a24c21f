"""Choosing, testing and watching a model in a real Neovim."""

from tests.support.chat import ask, idle, shown, told, transcript
from tests.support.model_server import Raw, delta, error, say
from tests.support.rig import until
from tests.support.servers import as_llamacpp, as_ollama, counted, entry


def two_providers(rig, other, **settings):
    rig.yaml(provider="vllm", providers={"vllm": entry(rig.model), "llamacpp": entry(other)}, **settings)


def test_the_picker_rescans_and_changes_the_model_mid_chat(rig, other, nvim):
    two_providers(rig, other)
    ask(rig, nvim, text="About quinces")
    nvim.command("Lca models")
    shown(nvim, "llamacpp/scripted")
    as_llamacpp(other)
    nvim.type("<C-r>")
    shown(nvim, "tools, 8,192 tokens, 7B")
    nvim.type("gguf<CR>")
    shown(nvim, "Act · model.gguf")
    ask(rig, nvim)
    assert len(rig.model.requests) == 1 and "quinces" in other.requests[0].text
    nvim.command("Lca model")
    shown(nvim, "you picked it for this chat")


def test_a_file_rule_holds_for_the_rest_of_the_chat(rig, other, nvim):
    rules = [{"match": "chat", "provider": "vllm"}, {"match": "secret/**", "provider": "llamacpp"}]
    two_providers(rig, other, routing={"rules": [*rules, {"match": "*.js", "provider": "vllm", "model": "m:cloud"}]})
    for name in ("open.py", "secret/key.py", "open.js"):
        nvim.command(f"edit {rig.write(name, 'x')}")
        ask(rig, nvim)
    nvim.command("Lca model auto")
    ask(rig, nvim, text="/compact")
    ask(rig, nvim)
    assert len(rig.model.requests) == 1 and len(other.requests) >= 3


def test_a_one_line_notification_leaves_out_the_servers_address(rig, nvim):
    ask(rig, nvim, error(401, "wrong key"))
    told(nvim, "LCA: the server answered 401: wrong key")
    assert f"{rig.model.origin}/v1 answered 401" in transcript(nvim)


def test_the_connection_test_explains_a_failure(rig, nvim):
    nvim.command("Lca test")
    shown(nvim, "The test passed")
    rig.model.script(error(401, "wrong key"))
    nvim.command("Lca test")
    shown(nvim, "answered 401: wrong key")
    nvim.command("Lca model picked")
    shown(nvim, "The model is now")
    nvim.command("Lca test")
    shown(nvim, "picked replied in")


def test_a_retry_counts_down_and_takes_back_the_half_reply(rig, nvim):
    ask(rig, nvim, say("The first answer."))
    half = Raw([delta(reasoning_content="Hm."), delta(content="```lua\nhalf an ans"), 0.3], cut=True)
    rig.model.script(half, error(429, "wait", Retry_After="2"), say("A whole answer."))
    nvim.command("LcaChat Again")
    shown(nvim, "Retry in ")
    idle(nvim)
    assert transcript(nvim).endswith("The first answer.\n\n▌ Again\n\nA whole answer.")


def test_thoughts_in_tags_are_folded_even_without_an_opening_one(rig, nvim):
    ask(rig, nvim, say("<think>Secretly, one.</think>Answer one."))
    ask(rig, nvim, Raw([delta(content="Secretly, two."), 0.2, delta(content="\n</think>\nAnswer two."), delta("stop")]))
    assert transcript(nvim).count("▸ Reasoning") == 2 and "Secretly" not in transcript(nvim)
    assert transcript(nvim).count("Answer two.") == 1


def test_the_meter_the_context_command_and_compact(rig, nvim):
    as_ollama(rig.model)
    ask(rig, nvim, counted("Long. " * 300, 1998))
    shown(nvim, "50% of 4.1k · 2k in, 50 out")
    nvim.command("Lca context 16384")
    shown(nvim, "now runs as scripted:latest-lca16384")
    ask(rig, nvim)
    ask(rig, nvim, say("The notes."), text="/compact")
    assert "the earlier steps were summarised" in transcript(nvim)


def test_an_image_goes_with_the_next_message_only(rig, nvim):
    rig.write("a shot.png", b"\x89PNG\r\n\x1a\n")
    nvim.command(r"Lca image a\ shot.png")
    shown(nvim, "The next message has a shot.png")
    ask(rig, nvim)
    ask(rig, nvim)
    assert transcript(nvim).count("▌ + a shot.png") == 1
    until(lambda: rig.model.requests[-1].text.count("data:image/png") == 1, "it is sent once")

    rig.configure(autoApprove=True)
    rig.git("init")
    rig.git("add", ".")
    for sent, command in enumerate(("/write a.py", "/git-review"), 2):
        nvim.command(r"Lca image a\ shot.png")
        ask(rig, nvim, say("```\nx = 1\n```"), text=command)
        assert "data:image/png" in rig.model.requests[-1].text
        ask(rig, nvim)
        assert transcript(nvim).count("▌ + a shot.png") == sent
