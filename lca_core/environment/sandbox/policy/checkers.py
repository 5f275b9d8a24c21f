"""Which commands run tests, a linter or a type check."""

import re

from lca_core.environment.sandbox.policy.analysis import VisitedCall
from lca_core.environment.sandbox.policy.options import names, operands
from lca_core.environment.sandbox.policy.syntax import program_name

CHECKERS = names(
    "ava basedpyright bats busted clang-tidy cppcheck ctest eslint flake8 golangci-lint jest luacheck mocha mypy "
    "nose2 nosetests nox oxlint pest phpstan phpunit prove py.test pycodestyle pyflakes pylint pyright pytest rspec "
    "rubocop selene shellcheck staticcheck stylelint tox unittest doctest vitest"
)
TASK_RUNNERS = names(
    "bazel biome bun cabal cargo cmake composer dart deno dotnet flutter gmake go gradle gradlew hatch just make meson "
    "mix mvn mvnw ninja npm nx pdm playwright pnpm rails rake ruff sbt stack swift task turbo ty yarn zig"
)
"""Programs whose subcommand, target or script says what they do."""
PACKAGE_ACTIONS = names("add get i init install new remove rm uninstall update")
"""What follows one of these is the name of a package."""
VALUED = names("-C -f -F -p -w --cwd --dir --directory --filter --prefix --workspace --build")
CHECK_TASK = re.compile(
    r"(?:[\w:-]*:)?(?:(?:test|lint|check|type-?check).*|clippy|nextest|vet|verify|analyze|spec)", re.IGNORECASE
)
TEST_SCRIPT = re.compile(r"(?:run[-_]?)?(?:tests?|lint)(?:[-_.].*)?|.*[-_.](?:test|spec)s?\.\w+")
CHECK_OPTIONS = {"tsc": "--noEmit", "vue-tsc": "--noEmit", "node": "--test", "black": "--check", "prettier": "--check"}


def runs_tests(visited: VisitedCall) -> bool:
    call = visited.call
    if not call.words or call.args in (("--version",), ("--help",)):
        return False
    if call.name in CHECKERS or CHECK_OPTIONS.get(call.name) in call.args:
        return True
    if call.name in TASK_RUNNERS:
        tasks = operands(call.args, VALUED)
        return PACKAGE_ACTIONS.isdisjoint(tasks[:1]) and any(map(CHECK_TASK.fullmatch, tasks))
    if call.words[0].text == "test":
        return False  # The shell's own.
    scripts = [call.name, *(program_name(word.text) for word in visited.wrapping.code)]
    is_django_test = "manage.py" in scripts and "test" in call.args
    return is_django_test or any(map(TEST_SCRIPT.fullmatch, scripts))
