"""A name that differs only in Unicode form finds its file."""

import unicodedata

import pytest

from tests.support.model_server import say

NAME = "café/menú.md"


@pytest.fixture(params=[("NFD", "NFC"), ("NFC", "NFD")], ids=["stored-nfd", "stored-nfc"])
def forms(request):
    return request.param


@pytest.fixture
def path(rig, forms):
    return rig.write(unicodedata.normalize(forms[0], NAME), "soup of the day\n")


@pytest.fixture
def typed(forms):
    return lambda text: unicodedata.normalize(forms[1], text)


async def test_the_tools_that_read_find_it(chat, path, typed):
    assert "soup" in await chat.tool("read_file", path=typed(NAME))
    assert "soup" in await chat.tool("read_file", path=typed(str(path)))
    assert "soup" in await chat.tool("grep", pattern="soup", path=typed("café"), glob=typed("menú.*"))
    assert path.name in await chat.tool("list_files", glob=typed("café/*.md"))


async def test_the_tools_that_write_make_no_second_file_or_folder(rig, chat, path, typed):
    await chat.tool("replace_in_file", path=typed(NAME), search="soup", replace="pie")
    assert path.read_text() == "pie of the day\n"
    await chat.tool("write_file", path=typed("café/new.md"), content="x\n")
    await chat.tool("delete_file", path=typed(NAME))
    assert sorted(rig.root.rglob("*")) == [path.parent, path.with_name("new.md")]


@pytest.mark.parametrize(
    "message", [f"See @{NAME}", f"See @{NAME.upper()}:1", f"See @Files({NAME})", "See @café", "See @Folders(café)"]
)
async def test_a_reference_finds_it(chat, path, typed, message):
    assert "soup of the day" in (await chat.turn(say("Yes."), text=typed(message))).text


async def test_a_hidden_name_hides_it(rig, chat, path, typed):
    rig.configure(sandbox={"hidden": [typed("café")]})
    assert "off limits" in await chat.tool("read_file", path=str(path))
    assert "soup" not in await chat.tool("execute_command", command="cat */*")


async def test_of_two_forms_on_disk_the_exact_one_is_taken(rig, chat, path, typed):
    rig.write(typed(NAME), "the other\n")
    assert await chat.tool("read_file", path=typed(NAME)) == "the other\n"
