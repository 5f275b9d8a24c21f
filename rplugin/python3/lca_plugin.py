"""The remote plugin. Lua runs this file as a private host, so it needs no :UpdateRemotePlugins.

Importing it needs only pynvim, because the user's own Python host imports every file in this folder.
"""

import json
import sys
from pathlib import Path
from typing import Any

import pynvim


@pynvim.plugin
class Lca:
    def __init__(self, nvim: Any) -> None:
        from lca_core.frontends.nvim.host import Dispatcher

        self._dispatcher = Dispatcher(nvim)

    @pynvim.rpc_export("lca")  # type: ignore[untyped-decorator]
    def receive(self, message: dict[str, Any]) -> None:
        self._dispatcher.handle(message)


if __name__ == "__main__":
    # In a checkout, the core beside this Lua is the one that matches it. In a wheel it is installed already.
    plugin_root = Path(__file__).resolve().parents[2]
    if (plugin_root / "lca_core").is_dir():
        sys.path.insert(0, str(plugin_root))

    if sys.argv[1:] == ["health"]:
        from lca_core.frontends import doctor

        json.dump(doctor.run_checks(Path.cwd(), json.load(sys.stdin) or {}), sys.stdout)
    else:
        from lca_core.frontends.nvim import host

        host.serve(__file__)
