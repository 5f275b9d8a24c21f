"""The text of the Seatbelt profile. Only macOS can say whether it confines."""

from pathlib import Path

from lca_core.environment.sandbox.backends.seatbelt import arguments
from lca_core.environment.sandbox.rules import SandboxRules


def test_paths_stay_out_of_the_profile_and_denials_come_after_grants():
    root = Path('/a ") (allow default')
    rules = SandboxRules(root, {}, locked=(root / ".envrc",), ports=(5432,))
    *parameters, _, profile, _ = arguments(rules, Path("/t"), {5432, 8080})
    assert str(root) not in profile and f"P0={root}" in parameters and f"P4={root}/.envrc" in parameters
    assert profile.index('(allow file-write* (subpath (param "P0"))') < profile.index(
        '(deny file-write* (subpath (param "P4"))'
    )
    assert "localhost:8080" in profile and "localhost:5432" not in profile and "(deny file-read-data" not in profile
