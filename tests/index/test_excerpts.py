"""A search as the model reads it."""

from lca_core.protocol.editor import Buffer


async def test_long_code_is_cut_and_further_places_are_only_named(rig, chat):
    for number in range(10):
        rig.write(f"pen{number}.py", f"def feed_walrus_{number}():\n" + "    walrus = 'is fed with fish'\n" * 60)
    rig.configure(contextWindow=8192)
    await chat.session._runtime.codebase.build()
    text = await chat.tool("codebase_search", query="feed walrus")
    shown, others = text.split("Also:\n")
    assert "[It goes on to line " in shown
    assert "pen" in others
    assert "fish" not in others


async def test_a_hit_follows_unsaved_text(rig, chat):
    path = rig.write("pen.py", "def feed_walrus():\n    return 'saved'\n")

    async def unsaved_paths():
        return [path]

    async def buffer(_):
        return Buffer(1, b"first = 1\n" * 200 + b"def feed_walrus():\n    return 'typed'\n")

    chat.unsaved_paths, chat.buffer = unsaved_paths, buffer
    text = await chat.tool("codebase_search", query="feed walrus")
    assert "'typed'" in text
    assert "'saved'" not in text
