"""ID numbers that are told from other numbers by their check digits."""

import pytest

from lca_core.guards.pii import find_personal_data


@pytest.mark.parametrize(
    ("valid", "invalid"), [("111.444.777-35", "111.444.777-36"), ("11010519491231002X", "110105194912310021")]
)
def test_only_a_number_that_adds_up_is_personal(valid, invalid):
    assert find_personal_data(f"id {valid} or {invalid}") == [(3, 3 + len(valid), "ID number")]
