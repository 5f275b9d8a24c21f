"""Which releases of Neovim a test runs on. Without one of these marks, it runs on each."""

import os

import pytest

# scripts/test lists one Neovim of each supported release here, oldest first.
NEOVIMS = os.environ.get("LCA_TEST_NVIMS", "nvim").split(os.pathsep)

ONE_RELEASE = pytest.mark.parametrize("nvim_program", NEOVIMS[-1:], ids=["newest"])
"""For a test of what the host decides, whose Lua other tests run on each release."""

A_PROVIDER_EACH = pytest.mark.parametrize(
    ("either_provider", "nvim_program"),
    [
        pytest.param("anthropic", NEOVIMS[0], id="anthropic-oldest"),
        pytest.param("openai", NEOVIMS[-1], id="openai-newest"),
    ],
    indirect=True,
)
"""Both wire formats and both releases, in two runs: Lua never sees the wire format."""
