from tests.support.acp import REFUSE, choose
from tests.support.model_server import call

BOTH = {"readTextFile": True, "writeTextFile": True}
LINES = "one\ntwo\nthree\nfour\nfive\n"


def edit(path, old, new):
    return call("replace_in_file", path=path.name, search=old, replace=new)


def result(rig):
    return rig.model.requests[-1].results[-1]


def test_unsaved_text_is_read_edited_and_kept_by_undo(rig, connect):
    client = connect(fs=BOTH)
    client.new()
    path = rig.write("a.txt", LINES)
    client.buffers[path] = typed = LINES + "typed\n"
    client.turn(call("read_file", path="a.txt"), call("grep", pattern="typed"))
    assert all("typed" in each for each in rig.model.requests[-1].results) and path.read_text() == LINES
    client.turn(edit(path, "one", "1"))
    assert client.asked()[0]["toolCall"]["content"][-1]["oldText"] == typed
    assert path.read_text() == client.buffers[path] == typed.replace("one", "1")
    client.turn(prompt="/undo")
    assert path.read_text() == typed
    client.buffers[path] = typed

    def type_and_approve(asked):
        client.buffers[path] = client.buffers[path].replace(*typing)
        return choose("allow_once")(asked)

    client.permit, typing = type_and_approve, ("five", "five and more")
    client.turn(edit(path, "one", "1"))
    assert path.read_text() == client.buffers[path] == "1\ntwo\nthree\nfour\nfive and more\ntyped\n"
    typing = ("two", "too")
    client.turn(edit(path, "two", "2"))
    assert "overlap" in result(rig) and "two" in path.read_text() and "too" in client.buffers[path]

    client.permit = choose("allow_once")
    for name, shown in (("plain", "one\ntwo\ntyped\n"), ("raw", "\ufeffone\r\ntwo\r\ntyped\r\n")):
        path = rig.write(name, "\ufeffone\r\ntwo\r\n")
        client.buffers[path] = shown
        client.turn(edit(path, "one", "1"))
        assert path.read_bytes() == "\ufeff1\r\ntwo\r\ntyped\r\n".encode()
        assert client.buffers[path] == shown.replace("one", "1")

    clean, latin = rig.write("clean", "one\r\ntwo\nthree\r\n"), rig.write("latin", b"one\ncaf\xe9\n")
    client.buffers[clean] = "one\ntwo\nthree"
    client.turn(edit(clean, "one", "1"), edit(latin, "one", "1"), call("write_file", path="new", content="new\n"))
    assert clean.read_bytes() == b"1\r\ntwo\nthree\r\n" and latin.read_bytes() == b"1\ncaf\xe9\n"
    assert (rig.root / "new").read_text() == "new\n" and not client.asked("fs/write_text_file")

    path, client.write = rig.write("refused", LINES), lambda _: REFUSE
    client.buffers[path] = typed
    client.turn(edit(path, "one", "1"))
    assert path.read_text() == typed.replace("one", "1") and "Reload it" in client.said()

    (linked := rig.home / "linked").symlink_to(rig.root)
    rig.write("b.txt", LINES)
    client.new(linked)
    client.buffers[linked / "b.txt"] = typed
    client.turn(call("read_file", path="b.txt"))
    assert "typed" in result(rig) and client.cards()[0]["locations"] == [{"path": str(linked / "b.txt")}]


def test_a_client_that_only_reads_lags_behind_or_fails(rig, connect):
    client = connect(fs={"readTextFile": True})
    client.new()
    path = rig.write("a.txt", LINES)
    client.buffers[path] = LINES + "typed\n"
    client.turn(edit(path, "one", "1"), edit(path, "two", "2"))
    assert path.read_text() == "1\n2\nthree\nfour\nfive\ntyped\n" and "Reload it" in client.said()

    path = rig.write("b.txt", LINES)
    client.buffers[path] = LINES
    client.turn(edit(path, "one", "1"), call("execute_command", command="echo six >> b.txt"))
    client.new()
    client.turn(edit(path, "two", "2"))
    saved = path.read_text()
    assert saved == "1\n2\nthree\nfour\nfive\nsix\n"
    client.buffers[path] = LINES + "typed\n"
    client.turn(edit(path, "three", "3"))
    assert "save or reload" in result(rig) and path.read_text() == saved
    client.buffers[path] = saved + "typed\n"
    client.turn(edit(path, "three", "3"))
    assert path.read_text() == saved.replace("three", "3") + "typed\n"

    for answer in (REFUSE, {"content": 7}):
        path, client.read = rig.write("c.txt", LINES), lambda _, answer=answer: answer
        client.new()
        client.turn(edit(path, "one", "1"))
        assert path.read_text() == LINES.replace("one", "1")
