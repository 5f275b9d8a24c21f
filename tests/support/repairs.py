"""A failing test for a guided model to repair, and the model's answers."""

import json

from tests.support.model_server import say
from tests.support.rig import BUGGY
from tests.support.servers import as_llamacpp

REQUEST = "test_calc.py fails. Make it pass."
FIXED = BUGGY.replace("-", "+")
TEST = "from calc import add\nassert add(2, 3) == 5, 'bad-sum'\n"


def line(wrong, corrected):
    return say(json.dumps({"wrong_line": wrong, "corrected_line": corrected}))


def code(text):
    return say(f"```\n{text}```")


def set_up_repair(rig):
    """Return the faulty file."""
    as_llamacpp(rig.model, parameters=1.7e9)
    rig.configure(indexing={"enabled": False})
    rig.write("test_calc.py", TEST)
    return rig.write("calc.py", BUGGY)
