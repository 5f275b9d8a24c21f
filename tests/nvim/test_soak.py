"""The short form of scripts/soak."""

import os

from bench.editor.soak import soak


def test_three_rounds_of_every_scene_leave_nothing_behind():
    newest = os.environ.get("LCA_TEST_NVIMS", "nvim").split(os.pathsep)[-1]
    assert soak(0, print, newest) == []
