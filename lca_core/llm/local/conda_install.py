"""Usage: conda_install.py PREFIX CACHE SPEC...

Runs in an interpreter that has py-rattler, and may lack the rest of LCA.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, cache: Path, specs: list[str]) -> None:
    virtual_packages = rattler.VirtualPackage.detect()
    if not any("cuda" in spec for spec in specs):
        # With CUDA the solver would pick builds of several gigabytes, which nobody has agreed to download.
        virtual_packages = [package for package in virtual_packages if "cuda" not in str(package).lower()]
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=virtual_packages,
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


def main() -> int:
    prefix, cache, *specs = sys.argv[1:]
    try:
        asyncio.run(install(Path(prefix), Path(cache), specs))
    except Exception as error:  # rattler's errors share no base class
        sys.stderr.write(f"{error}\n")
        return 1
    return 0


if __name__ == "__main__":
    # rattler's threads can still be running, and would crash an interpreter that is shutting down.
    os._exit(main())
