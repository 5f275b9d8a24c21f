"""From the transcript to the user's files: gy, gp and gf."""

import pytest

from tests.support.chat import ask, options, told
from tests.support.model_server import say
from tests.support.rig import until

LONG = [f"line {number}" for number in range(45)]
REPLY = "\n".join(
    [
        *("1. Nested:", "   ```py", "   def f():", "       pass", "   ```"),
        *("Long:", "````", *LONG, "```", "````"),
        *("Secret:", "```", "key = '[SECRET_0123abcd]'", "```"),
        *("Cut:", "```", "unfinished("),
    ]
)


def point_at(nvim, text, keys):
    nvim.type(f"<Esc>:LcaChat<CR><Esc><Tab>gg/\\V{text}<CR>{keys}")


def test_a_code_block_is_yanked_or_applied_as_one_undo_step(rig, nvim):
    other, path = rig.write("other.txt", "other\n"), rig.write("a.txt", "a\nb\nc\nd\n")
    nvim.command("edit other.txt | belowright split a.txt")
    ask(rig, nvim, say(REPLY))
    nvim.type("jVj<Esc>")
    point_at(nvim, "line 30", '"agy')
    told(nvim, "Yanked 46 lines")
    assert nvim.call("nvim_eval", "getreg('a', 1, 1)") == [*LONG, "```"]

    point_at(nvim, "SECRET", "gp")
    told(nvim, "Not applied: [SECRET_0123abcd] stands for a secret")
    point_at(nvim, "unfinished", "gp")
    told(nvim, "the block is unfinished")
    point_at(nvim, "Nested", "gp")
    told(nvim, "no code block here")

    point_at(nvim, "py ", "gp")
    told(nvim, "Replaced 2 lines with 2 lines")
    replaced = ["a", "def f():", "    pass", "d"]
    assert nvim.buffer(path) == replaced
    nvim.type("G")
    point_at(nvim, "Long:", "gp")
    told(nvim, "Inserted 2 lines")
    assert nvim.buffer(path) == [*replaced, "def f():", "    pass"]
    nvim.type("u")
    until(lambda: nvim.buffer(path) == replaced, "one step is undone")
    assert nvim.buffer(other) == ["other"] and path.read_text() == "a\nb\nc\nd\n"


def test_a_selection_that_the_cursor_has_left_is_not_replaced(rig, nvim):
    path = rig.write("a.txt", "a\nb\nc\nd\n")
    nvim.command("edit a.txt | normal! Vjy3G")
    ask(rig, nvim, say("```\nnew\n```"))
    point_at(nvim, "new", "gp")
    told(nvim, "Inserted 1 line")
    assert nvim.buffer(path) == ["a", "b", "c", "new", "d"]


def test_gy_yanks_a_tables_markdown_and_gf_follows_a_path_that_it_has_broken(rig, nvim):
    name = "src/" + "long_folder_name/" * 12 + "a.py"
    rig.write(name, "one\ntwo\n")
    table = ["| File | Why |", "|---|---|", f"| `{name}:2` | **old** |"]
    ask(rig, nvim, say("\n".join(table)))
    point_at(nvim, "old", "gy")
    told(nvim, "Yanked 3 lines")
    assert nvim.call("nvim_eval", "getreg('0', 1, 1)") == table
    point_at(nvim, "src", "gf")
    until(lambda: nvim.call("nvim_eval", "[expand('%:t'), line('.')]") == ["a.py", 2], "the file is open")


@pytest.mark.parametrize("layout", ["right", "float"])
def test_gf_goes_from_the_chats_root_to_a_file_window(rig, nvim, layout):
    for name in ("src/a.py", "my %file|x.py"):
        rig.write(name, "one\n  two\nthree\n")
    options(nvim, layout=layout)
    places = {
        "Plain src/a.py:2.": ["a.py", 2, 3],
        "Column (src/a.py:3:4)": ["a.py", 3, 4],
        "Spaces `my %file|x.py:2-3`": ["my %file|x.py", 2, 3],
        'Trace File "src/a.py", line 999, in f': ["a.py", 3, 1],
        "Link [there](b/src/a.py#L1)": ["a.py", 1, 1],
    }
    ask(rig, nvim, say("\n".join([*places, "Missing nowhere.py:3"])))
    nvim.command(f"cd {rig.outside}")
    for line, place in places.items():
        point_at(nvim, line.split()[0], "W4lgf")
        until(lambda at=place: nvim.call("nvim_eval", "[expand('%:t'), line('.'), col('.')]") == at, line)
        until(lambda: len(nvim.shown()) == (1 if layout == "float" else 3), "only a float has given way")
    point_at(nvim, "Missing", "gf")
    told(nvim, "Nothing here names a file in ~/project")


def test_a_selection_that_the_cursor_has_moved_within_is_not_replaced_and_an_inner_fence_is_code(rig, nvim):
    path = rig.write("a.py", "one\ntwo\nthree\n")
    code = ["def f():", '    """Doc.', "", "    ```", "    f()", "    ```", '    """']
    nvim.command("edit a.py | normal! ggVGyj")
    ask(rig, nvim, say("\n".join(["```py", *code, "```"])))
    nvim.type(":LcaChat<CR><Esc><Tab>Ggp")
    until(lambda: nvim.buffer(path) == ["one", "two", *code, "three"], "the block is put below the cursor")
