"""The short, seeded form of scripts/fuzz."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_holds_for_its_seeds_and_their_mutations(name):
    target = TARGETS[name]

    @settings(max_examples=50)
    @given(st.sampled_from(target.seeds), st.lists(st.integers(0, 2**32), max_size=5))
    def holds(data, mutations):
        for mutation in mutations:
            data = target.mutated(data, random.Random(mutation))
        target.check(data)

    holds()
