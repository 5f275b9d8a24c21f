"""The text of the Seatbelt profile. Only macOS can say whether it confines."""

import re
from pathlib import Path

from lca_core.environment.sandbox.backends.seatbelt import arguments
from lca_core.environment.sandbox.rules import HomeView, SandboxRules


def profile_with_paths(rules):
    """Return the profile's lines, with each parameter replaced by its path."""
    *parameters, _, profile, _ = arguments(rules, Path("/t"), ())
    values = dict(parameter.split("=", 1) for parameter in parameters[1::2])
    return re.sub(r'\(param "(\w+)"\)', lambda match: values[match[1]], profile).splitlines()


def test_paths_stay_out_of_the_profile_and_denials_come_after_grants():
    root = Path('/a ") (allow default')
    rules = SandboxRules(root, {}, locked=(root / ".envrc",), ports=(5432,))
    profile = arguments(rules, Path("/t"), {5432, 8080})[-2]
    assert str(root) not in profile
    assert "localhost:8080" in profile and "localhost:5432" not in profile and "(deny file-read-data" not in profile
    lines = profile_with_paths(rules)
    grant = lines.index(f"(allow file-write* (subpath {root}) (subpath /t))")
    assert grant < lines.index(f"(deny file-write* (subpath {root}/.envrc))")


def test_the_home_is_closed_then_toolchains_are_opened_and_then_their_credentials_are_closed():
    home = HomeView(
        emptied=(Path("/Users"),),
        readable=(Path("/Users/a/.cargo"),),
        hidden=(Path("/Users/a/.cargo/token"),),
        replaced=((Path("/Users/a/.npmrc"), Path("/Users/a/.lca/copies/npmrc")),),
        copies=Path("/Users/a/.lca/copies"),
    )
    lines = profile_with_paths(SandboxRules(Path("/Users/a/project"), {}, home=home))
    assert [line for line in lines if "file-read-data" in line] == [
        "(deny file-read-data file-read-xattr (subpath /Users))",
        "(allow file-read-data file-read-xattr (subpath /Users/a/project) (subpath /Users/a/.cargo))",
        "(deny file-read-data file-write* (subpath /Users/a/.cargo/token) (subpath /Users/a/.npmrc))",
        "(allow file-read-data (subpath /Users/a/.lca/copies))",
    ]
