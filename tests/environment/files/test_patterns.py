"""Sets in ignore files and globs match what they match in git."""

import string
import subprocess

import pytest

from lca_core.environment.files.walk import glob_matcher
from lca_core.protocol.errors import ToolError
from tests.support.projects import ignored_names

CLASSES = ["alnum", "alpha", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "xdigit"]
SETS = [f"[[:{name}:]]" for name in CLASSES]
SETS += ["[![:digit:]]", "[[:upper:][:digit:]_]", "[:digit:]", "[[a]", "[a&&b]", "[a||b]", "[a~~b]", "[+--]", "[]~]"]
NAMES = [f"x{character}y" for character in string.ascii_letters + string.digits + string.punctuation + " \t\x02"]
NAMES.remove("x/y")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("written", SETS)
def test_a_set_matches_what_it_does_in_git(tmp_path, written):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / ".gitignore").write_text(f"x{written}y\n")
    command = ["git", "check-ignore", "-z", "--stdin"]
    result = subprocess.run(command, cwd=tmp_path, input="\0".join(NAMES), capture_output=True, text=True, check=True)
    in_git = result.stdout.split("\0")[:-1]
    assert ignored_names(tmp_path, NAMES) == set(in_git)
    assert list(filter(glob_matcher(f"x{written}y", ""), NAMES)) == in_git


def test_a_glob_with_a_backward_range_is_refused():
    with pytest.raises(ToolError, match="not a valid glob"):
        glob_matcher("[z-a].py", "")


def test_a_glob_of_many_stars_ends():
    assert not glob_matcher("*a" * 20 + "*b", "")("a" * 200)
