"""What LCA decides for a very small model when the request names no file, or wants no edit."""

import json

import pytest

from tests.support.model_server import say
from tests.support.rig import BUGGY
from tests.support.servers import as_llamacpp


@pytest.fixture(autouse=True)
def tiny_model(rig):
    as_llamacpp(rig.model, parameters=1.7e9)
    rig.configure(indexing={"enabled": False})


def say_code(code):
    return say(f"```python\n{code}```\n")


def say_json(**answer):
    return say(json.dumps(answer))


async def test_a_command_is_chosen_run_and_reported_on(rig, chat):
    response = await chat.response("Run the sum", say_json(command="echo $((6*7))"), say("It gave a number."))
    assert response == "It gave a number."
    assert "The command `echo $((6*7))` gave:\n42" in rig.model.requests[-1].text


async def test_a_mode_that_only_reads_gets_an_explanation(rig, chat):
    path = rig.write("calc.py", BUGGY)
    chat.session.set_mode("ask")
    assert await chat.response("Fix add in calc.py", say("The sign is wrong.")) == "The sign is wrong."
    assert path.read_text() == BUGGY
    assert "return a - b" in rig.model.requests[0].text


@pytest.mark.parametrize(
    ("request_", "first"), [("Create hello.py with a greeting", []), ("Add a greeting", [say_json(file="hello.py")])]
)
async def test_a_new_file_is_named_by_the_user_or_else_by_the_model(rig, chat, request_, first):
    assert await chat.response(request_, *first, say_code("print('hi')\n")) == "Changed hello.py."
    assert (rig.root / "hello.py").read_text() == "print('hi')\n"


async def test_a_name_for_a_new_file_that_is_taken_shows_the_model_that_file(rig, chat):
    path = rig.write("calc.py", BUGGY)
    rig.write(".gitignore", "calc.py\n")
    await chat.response("Add a greeting", say_json(file="calc.py"), say_code("def greet():\n    return 1\n"))
    assert "return a - b" in rig.model.requests[-1].text
    assert path.read_text() == f"{BUGGY}\n\ndef greet():\n    return 1\n"


async def test_a_rename_reaches_every_file_that_has_the_name(rig, chat):
    texts = {"a.py": "def old_name():\n    return 1\n", "b.py": "def use():\n    return old_name()\n"}
    paths = [rig.write(name, text) for name, text in texts.items()]
    rig.model.default = lambda request: say_code(
        texts["b.py" if "def use" in request.text else "a.py"].replace("old_name", "new_name")
    )
    await chat.response("Rename old_name to new_name")
    assert [path.read_text() for path in paths] == [text.replace("old_", "new_") for text in texts.values()]


async def test_the_model_picks_the_file_and_the_other_is_tried_if_nothing_changes(rig, chat):
    correct = "def report():\n    return 'total'\n"
    wrong = "def sum_up():\n    total = 0\n    return total - 1\n"
    first = rig.write("a.py", correct)
    second = rig.write("b.py", wrong)
    fixed = wrong.replace(" - 1", "")
    response = await chat.response(
        "The total is wrong. Fix it.", say_json(file="a.py"), say_code(correct), say_code(fixed)
    )
    assert response == "Changed b.py."
    assert (first.read_text(), second.read_text()) == (correct, fixed)


async def test_a_choice_outside_the_schema_ends_guided_mode(rig, chat):
    rig.write("calc.py", BUGGY)
    await chat.response("Corrige calc.py", say_json(wish="dance"))
    assert rig.model.requests[-1].tools
    assert not rig.model.requests[0].tools


async def test_only_the_likeliest_part_of_a_very_long_function_is_shown(rig, chat):
    lines = [f"    value_{number} = {number}\n" for number in range(900)]
    lines[600] = "    discount_rate = 5\n"
    rig.write("shop.py", "def price():\n" + "".join(lines))
    await chat.response("What is discount_rate in shop.py?")
    text = rig.model.requests[0].text
    assert "discount_rate = 5" in text
    assert "value_601" in text
    assert "value_1 " not in text
    assert "value_899" not in text
