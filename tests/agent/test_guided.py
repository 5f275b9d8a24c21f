"""Leading a very small model: what is read, what is asked, and what becomes of its answers."""

import json
import re

import pytest

from lca_core.agent.guided import splicing, wording
from tests.support.model_server import call, say
from tests.support.rig import BUGGY
from tests.support.servers import as_llamacpp, entry

FILE = '"""Sums."""\n\nimport os\n\n\ndef one():\n    return 1\n\n\n# Twice.\ndef two():\n    return 3\n\n\nmain(one)\n'
CLASS = "class Box:\n    def a(self):\n        return 1\n\n    def b(self):\n        return 2\n"


@pytest.mark.parametrize(
    ("old", "given", "new"),
    [
        (FILE, "def one():\n    return 9\n\nprint(one())\nx = one()\n", FILE.replace("n 1", "n 9")),
        (FILE, "def two():\n    return 2\n", FILE.replace("n 3", "n 2")),
        (
            FILE,
            "# a.py\nimport re\ndef one():\n    return re\n",
            FILE.replace("n 1", "n re").replace("os\n", "os\nimport re\n"),
        ),
        (FILE, "def six():\n    return 6\n", FILE.replace("\nmain", "\ndef six():\n    return 6\n\n\nmain")),
        (CLASS, "class Box:\n    def b(self):\n        return 5\n", CLASS.replace("2", "5")),
        (CLASS, "    def a(self):\n        return 5\n", CLASS.replace("1", "5")),
        (CLASS, "def c(self):\n    return 3\n", CLASS + "\n    def c(self):\n        return 3\n"),
        ("", "def a():\n    pass\n\nprint(a())\n", "def a():\n    pass\n\nprint(a())\n"),
    ],
)
def test_a_part_is_spliced_in_and_the_rest_is_kept(old, given, new):
    assert splicing.splice("a.py", old, given, set()) == new


def test_a_rename_or_a_removal_is_taken_only_when_asked_for():
    renamed, without = FILE.replace("one", "uno"), FILE.replace("# Twice.\ndef two():\n    return 3\n\n\n", "")
    assert splicing.splice("a.py", FILE, renamed, {"one"}) == renamed
    assert splicing.splice("a.py", FILE, without, {"two"}) == without
    assert splicing.splice("a.py", FILE, without, {"one"}) == FILE
    assert splicing.splice("a.py", FILE, without, set()) == FILE


@pytest.mark.parametrize(
    ("path", "old", "given"),
    [
        ("a.py", "def a():\n    pass\n", '{"name": "read_file", "path": "a.py"}'),
        ("a.py", FILE, "def one(:\n"),
        ("a.json", '{"a": 1}', '{"a": 2,}'),
        ("a.ini", "a = 1\nb = 2\nc = 3\n", "a = 2\n"),
    ],
)
def test_an_answer_that_breaks_or_loses_the_file_is_refused(path, old, given):
    with pytest.raises(ValueError, match="not valid|missing|none of"):
        splicing.splice(path, old, given, set())


@pytest.mark.parametrize(
    ("request_", "wish"),
    [
        ("The total is wrong. Can you fix that?", "change"),
        ("When the list is empty, mean should return 0.", "change"),
        ("How do I add a route?", "explain"),
        ("Why is it slow? Please fix it.", "change"),
        ("Run the linter", "run"),
        ("Corrige la suma", ""),
    ],
)
def test_plain_wording_settles_the_wish(request_, wish):
    assert wording.classify_intent(request_) == wish


def fenced(code):
    return say(f"The sign.\n\n```python\n{code}```\n")


@pytest.fixture
def tiny(rig):
    as_llamacpp(rig.model, parameters=1.7e9)
    rig.write("other.py", "def unrelated():\n    return 'quince'\n")
    return rig.write("calc.py", BUGGY + "\n\ndef sub(a, b):\n    return a - b\n")


def test_it_is_shown_one_function_and_its_edit_needs_approval(rig, tiny):
    before = tiny.read_text()
    rig.model.default = fenced("def add(a, b):\n    return a + b\n")
    assert "denied: Write calc.py" in rig.lca("run", "Fix add in calc.py", status=4).stderr
    assert tiny.read_text() == before
    (sent,) = rig.model.requests
    assert not sent.tools and "def add" in sent.text and "def sub" not in sent.text and "quince" not in sent.text
    assert "Changed calc.py." in rig.lca("run", "--yes", "Fix add in calc.py").stdout
    assert tiny.read_text() == before.replace("a - b", "a + b", 1)
    rig.lca("undo")
    assert tiny.read_text() == before


def test_a_long_file_is_edited_in_part_and_its_secret_stays_hidden(rig, tiny):
    token = "ghp_" + "aB3dE5gH7j" * 3 + "kL9mN1"
    filler = "".join(f"def f{n}():\n    return {n}\n\n\n" for n in range(400))
    path = rig.write("big.py", text := f"{filler}def log_in():\n    return get('{token}', 1)\n")
    rig.model.default = lambda r: fenced(r.text[r.text.rindex("def log_in") :].partition("```")[0].replace("1)", "2)"))
    rig.lca("run", "--yes", "Make log_in ask for 2")
    assert path.read_text() == text.replace("', 1)", "', 2)") and token not in rig.model.requests[0].text


def test_a_question_is_answered_from_the_files_and_changes_nothing(rig, tiny):
    before = tiny.read_text()
    rig.model.script(say(json.dumps({"wish": "explain"})), fenced("def add(a, b):\n    return 0\n"))
    assert "The sign." in rig.lca("run", "--yes", "Que hace calc.py").stdout and tiny.read_text() == before
    decision, answer = rig.model.requests
    assert decision.body["response_format"]["type"] == "json_schema" and "a - b" in answer.text


def test_a_server_that_keeps_to_no_schema_gets_the_tools(rig, tiny):
    rig.model.script(say("Eh?"), call("list_files"))
    assert "keeps to no schema" in rig.lca("run", "calc.py, hm").stderr
    assert [bool(request.tools) for request in rig.model.requests] == [False, True, True]


def test_a_request_that_gives_no_lead_gets_the_tools(rig, tiny):
    rig.turn(call("list_files"))
    assert [bool(request.tools) for request in rig.model.requests] == [True, True]


def test_the_user_can_insist_on_tools(rig, tiny):
    rig.yaml(providers={"llamacpp": entry(rig.model, supportsTools=True)})
    rig.lca("run", "Fix add in calc.py")
    assert rig.model.requests[0].tools


def test_in_a_larger_project_the_index_picks_the_file(rig, tiny):
    for n in range(40):
        rig.write(f"tests/test_{n}.py", "def test_it():\n    assert shipping_cost(1)  # a parcel's shipping cost\n")
    rig.write("shop/fees.py", "def shippingCost(kg):\n    return kg * 3\n")
    rig.lca("run", "What does shipping a parcel cost?")
    assert "return kg * 3" in rig.model.requests[-1].text


async def test_it_is_given_a_typed_commands_output_a_folders_instructions_and_what_hooks_say(rig, tiny, chat):
    rig.write("pkg/AGENTS.md", "from-folder\n")
    rig.write("pkg/sums.py", BUGGY)
    rig.configure(hooks={"UserPromptSubmit": [{"hooks": [{"command": "echo from-hook"}]}]})
    await chat.send("!echo from-$((6 * 7))")
    request = await chat.turn(fenced("def add(a, b):\n    return a + b\n"), text="Fix add in pkg/sums.py")
    assert not request.tools
    assert sorted(re.findall(r"from-\w+", request.text)) == ["from-42", "from-folder", "from-hook"]
