import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path

from bench.scaling.cases import all_cases
from bench.scaling.measure import SIZE_FACTOR, run_cases


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/bench scaling",
        description=f"Prints the CPU time of each case at one size, then at {SIZE_FACTOR} times that size.",
    )
    parser.add_argument("names", metavar="NAME", nargs="*", help="run only the cases whose name contains this")
    names = parser.parse_args().names
    cases = [case for case in all_cases() if not names or any(name in case.name for name in names)]
    if not cases:
        parser.error("no case has such a name")
    with tempfile.TemporaryDirectory(prefix="lca-bench-") as base:
        os.environ["LCA_HOME"] = os.path.join(base, "home")
        project = Path(base, "project")
        project.mkdir()
        with contextlib.chdir(project):
            return run_cases(cases)


if __name__ == "__main__":
    sys.exit(main())
