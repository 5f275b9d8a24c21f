"""The releases of Neovim that tests can run on."""

import os

# scripts/test lists one Neovim of each supported release here, oldest first.
NEOVIMS = os.environ.get("LCA_TEST_NVIMS", "nvim").split(os.pathsep)
