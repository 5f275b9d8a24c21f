"""Where bugs come from: seeded into a library by mutation, or taken as they are from QuixBugs."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, zip_longest
from pathlib import Path

from lca_core.index.roles import is_test, role_of, stem_of

from .bug import Bug, list_files
from .mutations import Mutation, find_mutations

_EXTENSIONS = (".py", ".js", ".mjs", ".cjs")
_TEST_AFFIX = re.compile(r"^test_|[._]test$")
_MUTANT_SECONDS = 8


def find_bugs(checkout: Path, seed: int) -> Iterator[Bug]:
    """Yield a checkout's bugs, in an order that the seed decides."""
    shuffler = random.Random(seed)
    if (checkout / "json_testcases").is_dir():
        return _quixbugs(checkout, shuffler)
    return _seeded_bugs(checkout, shuffler)


def _quixbugs(checkout: Path, shuffler: random.Random) -> Iterator[Bug]:
    """Yield the Python programs, each without the others and without its solution."""
    names = sorted(path.stem.removeprefix("test_") for path in (checkout / "python_testcases").glob("test_*.py"))
    shuffler.shuffle(names)
    for name in names:
        test = f"python_testcases/test_{name}.py"
        source = f"python_programs/{name}.py"
        cases = f"json_testcases/{name}.json"
        has_json = (checkout / cases).exists()
        support = (cases, "python_testcases/load_testdata.py") if has_json else ("python_testcases/node.py",)
        paths = (test, source, *support, "conftest.py")
        yield Bug(name, checkout, test, source, only_paths=paths, right_path=f"correct_{source}")


def _seeded_bugs(checkout: Path, shuffler: random.Random) -> Iterator[Bug]:
    """Yield the mutants that make a passing test file fail."""
    tests = _pair_with_tests(checkout)
    mutations = [mutation for path in tests for mutation in find_mutations(path, (checkout / path).read_bytes())]

    @cache
    def passes(original: Bug) -> bool:
        return original.grade(None, _MUTANT_SECONDS).solved

    for mutation in _mix_kinds(mutations, shuffler):
        original = Bug("", checkout, tests[mutation.path], mutation.path)
        name = f"{checkout.name}-{Path(mutation.path).stem}-{mutation.line}-{mutation.kind.replace(' ', '-')}"
        bug = replace(original, name=name, mutation=mutation)
        if passes(original) and not bug.grade(None, _MUTANT_SECONDS).solved:
            yield bug


def _pair_with_tests(checkout: Path) -> dict[str, str]:
    """Map each source file to the test file that is named after it, or to the only one."""
    paths = [path for path in list_files(checkout) if path.endswith(_EXTENSIONS)]
    tests = {_TEST_AFFIX.sub("", Path(path).stem): path for path in paths if is_test(path)}
    only_test = next(iter(tests.values())) if len(tests) == 1 else ""
    pairs = {path: tests.get(stem_of(path), only_test) for path in paths if role_of(path) == "source"}
    return {path: test for path, test in pairs.items() if test}


def _mix_kinds(mutations: list[Mutation], shuffler: random.Random) -> Iterator[Mutation]:
    """Shuffle, with the kinds taking turns, since most possible mutations are of one or two kinds."""
    by_kind = defaultdict(list)
    for mutation in shuffler.sample(mutations, len(mutations)):
        by_kind[mutation.kind].append(mutation)
    return filter(None, chain.from_iterable(zip_longest(*by_kind.values())))
