"""The short form of scripts/soak."""

from bench.editor.soak import soak
from tests.support.releases import NEOVIMS


def test_three_rounds_of_every_scenario_leave_nothing_behind():
    assert soak(0, print, NEOVIMS[-1]) == []
